"""The size and clock rules that a design must meet to be rated at its clocks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from hw.spec.boards import Resources
from hw.synth.carry_chains import chains_fed
from hw.synth.netlist import Cell, Net, Netlist
from hw.synth.timing import Timing

#: The share of a period that logic may take. The rest is left for routing.
LOGIC_SHARE = 0.6
#: Above this rate, a domain may hold only multipliers and the registers around them.
FABRIC_MHZ = 200
#: The highest rate of such a domain.
ARRAY_MHZ = 333
#: The most cell pins on one net, at up to `FABRIC_MHZ` and above it.
FABRIC_FANOUT = 256
ARRAY_FANOUT = 64
#: The most carry chains that one register feeds above `FABRIC_MHZ`, so that no path has both a
#: long wire and an adder.
ARRAY_CARRY_CHAINS = 4


@dataclass(frozen=True)
class Domain:
    """One clock domain's logic delay, fan-out and cells."""

    name: str
    mhz: float
    speed: float  #: Yosys has only the 7 series' delays, so a faster chip gets wider limits.
    logic_ns: float
    loads: Counter[Net]
    chains: Counter[Net]  #: How many carry chains each bit of a register feeds.
    cells: list[Cell]  #: The clocked ones.
    has_ports: bool

    @classmethod
    def measure(
        cls, name: str, mhz: float, speed: float, netlist: Netlist, timing: Timing
    ) -> "Domain":
        nets = [net for net, clock in timing.net_domains.items() if clock == name]
        ports = {net for port in (netlist.inputs | netlist.outputs).values() for net in port}
        return cls(
            name=name,
            mhz=mhz,
            speed=speed,
            logic_ns=timing.logic_ps(name) / 1000,
            loads=Counter({net: len(netlist.loads.get(net, ())) for net in nets}),
            chains=chains_fed(netlist, nets),
            cells=[cell for cell in netlist.cells if name in timing.clocks_of(cell)],
            has_ports=not ports.isdisjoint(nets),
        )

    @property
    def logic_limit_ns(self) -> float:
        return LOGIC_SHARE * self.speed * 1000 / self.mhz

    @property
    def fabric_mhz(self) -> float:
        return FABRIC_MHZ * self.speed

    @property
    def fanout(self) -> int:
        return max(self.loads.values(), default=0)

    @property
    def fanout_limit(self) -> int:
        return ARRAY_FANOUT if self.mhz > self.fabric_mhz else FABRIC_FANOUT

    @property
    def carry_chains(self) -> int:
        return max(self.chains.values(), default=0)

    @property
    def carry_chains_limit(self) -> int | None:
        return ARRAY_CARRY_CHAINS if self.mhz > self.fabric_mhz else None


def size_violations(used: Resources, budget: Resources) -> Iterator[str]:
    for name, limit in asdict(budget).items():
        if (count := getattr(used, name)) > limit:
            yield f"{name}: {count:g} used, over the budget of {limit:g}"


def untimed_cells(netlist: Netlist) -> Iterator[str]:
    """Reports each kind of cell without timing arcs, since paths through it go unmeasured."""
    for kind, cell in {cell.kind: cell for cell in netlist.cells if not cell.timing.arcs}.items():
        yield f"Yosys has no timing arcs for {kind} (as in {netlist.cell_name(cell)})"


def clock_violations(domain: Domain, netlist: Netlist) -> Iterator[str]:
    problems = []
    if domain.logic_ns > domain.logic_limit_ns:
        problems.append(
            f"{domain.logic_ns:.3f} ns of logic, over the {domain.logic_limit_ns:.3f} ns allowed"
        )
    if domain.fanout > domain.fanout_limit:
        problems.append(f"a net drives {domain.fanout} loads, over {domain.fanout_limit}")
    if (limit := domain.carry_chains_limit) and domain.carry_chains > limit:
        problems.append(f"a register feeds {domain.carry_chains} carry chains, over {limit}")
    if domain.mhz > ARRAY_MHZ * domain.speed:
        problems.append(f"no clock may be above {ARRAY_MHZ * domain.speed:.0f} MHz")
    if domain.mhz > domain.fabric_mhz:
        problems += [
            f"{misfit} may not run above {domain.fabric_mhz:.0f} MHz"
            for misfit in _misfits(domain, netlist)
        ]
    return (f"{domain.name} at {domain.mhz:g} MHz: {problem}" for problem in problems)


def _misfits(domain: Domain, netlist: Netlist) -> Iterator[str]:
    """Yields each kind of thing that only a slower domain may hold, with one example."""
    if domain.has_ports:
        yield "ports"
    examples: dict[str, Cell] = {}
    for cell in domain.cells:
        if cell.kind.startswith("RAM"):
            examples.setdefault(cell.kind, cell)
        elif cell.kind == "DSP48E1" and (missing := _missing_dsp_registers(cell)):
            examples.setdefault(f"DSP48E1 without {', '.join(missing)}", cell)
    for what, cell in examples.items():
        yield f"{what} (as in {netlist.cell_name(cell)})"


def _missing_dsp_registers(cell: Cell) -> list[str]:
    driven = {port for port, _ in cell.inputs}
    needed = [f"{port}REG" for port in "ABCD" if driven & {port, f"{port}CIN"}]
    if cell.parameters.get("USE_DPORT") == "TRUE":
        needed.append("ADREG")
    if cell.parameters.get("USE_MULT") != "NONE":
        needed.append("MREG")
    return [register for register in [*needed, "PREG"] if cell.parameters.get(register) == 0]
