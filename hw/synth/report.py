"""The synthesis results as text, with the detail that is needed to tune a design."""

import re
from collections import Counter, defaultdict
from dataclasses import asdict, astuple, fields

from tabulate import tabulate

from hw.spec.boards import Resources
from hw.synth.netlist import Cell, Net, Netlist
from hw.synth.resources import count_resources
from hw.synth.rules import Domain
from hw.synth.timing import Endpoint, Timing

_REGISTERS_SHOWN = 40
_NETS_SHOWN = 10
_BLOCK_LEVELS = 4
_CLOCK_COLUMNS = ("clock", "MHz", "logic ns", "limit", "fan-out", "limit", "carry chains", "limit")


def summary(
    used: Resources, budget: Resources, domains: list[Domain], violations: list[str]
) -> str:
    sizes = [(name, getattr(used, name), most) for name, most in asdict(budget).items() if most]
    clocks = [
        (
            d.name,
            d.mhz,
            d.logic_ns,
            round(d.logic_limit_ns, 3),
            d.fanout,
            d.fanout_limit,
            d.carry_chains,
            d.carry_chains_limit,
        )
        for d in domains
    ]
    return "\n\n".join(
        [
            tabulate(sizes, ["resource", "used", "budget"]),
            tabulate(clocks, _CLOCK_COLUMNS, missingval="none"),
            "\n".join(f"OVER: {violation}" for violation in violations) or "All rules are met.",
        ]
    )


def details(netlist: Netlist, timing: Timing, domains: list[Domain]) -> str:
    sections = {
        "Size by block (logic counts towards a register that it feeds)": _blocks(netlist),
        "LUTs by the register or memory that they feed": _luts_by_register(netlist),
        "Cells": tabulate(Counter(cell.kind for cell in netlist.cells).most_common()),
    }
    for domain in domains:
        groups = _endpoints_by_register(netlist, timing.endpoints[domain.name])
        sections |= {
            f"{domain.name}: clocked cells": _clocked_cells(netlist, domain),
            f"{domain.name}: fan-out (limit {domain.fanout_limit})": _fanout(netlist, domain),
            f"{domain.name}: latest registers (limit {domain.logic_limit_ns:.3f} ns)": (
                _latest_registers(netlist, timing, domain, groups)
            ),
            f"{domain.name}: paths": "\n\n".join(
                _path(netlist, timing, name, endpoints[0])
                for name, endpoints in list(groups.items())[:_REGISTERS_SHOWN]
            ),
        }
        if limit := domain.carry_chains_limit:
            title = f"{domain.name}: carry chains on one register (limit {limit})"
            sections[title] = _carry_chains(netlist, domain, limit)
    return "\n\n".join(f"== {title}\n\n{body}" for title, body in sections.items())


def _family(name: str) -> str:
    """Masks numbers, so that a register's bits and its copies in other blocks share a name."""
    return re.sub(r"\d+", "#", re.sub(r"\[\d+\]$", "", name)).replace("DSP#E#", "DSP")


def _block(netlist: Netlist, cell: Cell, levels: int) -> str:
    return _family(".".join(netlist.cell_name(cell).split(".")[:-1][:levels])) or "(top)"


def _blocks(netlist: Netlist) -> str:
    blocks: dict[str, list[Cell]] = defaultdict(list)
    for cell in netlist.cells:
        for name in {_block(netlist, cell, levels + 1) for levels in range(_BLOCK_LEVELS)}:
            blocks[name].append(cell)
    rows = [
        (name, *astuple(count_resources(blocks[name], netlist.ultra_rams)))
        for name in sorted(blocks)
    ]
    return tabulate(rows, ["block", *(field.name for field in fields(Resources))])


def _luts_by_register(netlist: Netlist) -> str:
    """Lists the largest, and every one that has shift registers, which flip-flops could replace."""
    groups: dict[str, list[Cell]] = defaultdict(list)
    for cell in netlist.cells:
        groups[_family(netlist.cell_name(cell)).removesuffix("$#")].append(cell)
    rows = [
        (
            count_resources(cells, netlist.ultra_rams).lut,
            sum(cell.kind.startswith("SRL") for cell in cells),
            name,
        )
        for name, cells in groups.items()
    ]
    ranked = enumerate(sorted(rows, reverse=True))
    shown = [row for rank, row in ranked if row[1] or (row[0] and rank < 2 * _REGISTERS_SHOWN)]
    return tabulate(shown, ["lut", "as shift registers", "register"])


def _clocked_cells(netlist: Netlist, domain: Domain) -> str:
    counts = Counter((_block(netlist, cell, 1), cell.kind) for cell in domain.cells)
    return tabulate([(*key, count) for key, count in sorted(counts.items())])


def _fanout(netlist: Netlist, domain: Domain) -> str:
    over = sum(loads > domain.fanout_limit for loads in domain.loads.values())
    rows = [
        (
            loads,
            "OVER" if loads > domain.fanout_limit else "",
            netlist.net_name(net) or f"logic after {_named_source(netlist, net)}",
            _family(netlist.cell_name(netlist.loads[net][0])),
        )
        for net, loads in domain.loads.most_common(max(over, _NETS_SHOWN))
        if loads
    ]
    return tabulate(rows, ["loads", "", "net", "one of its loads"])


def _carry_chains(netlist: Netlist, domain: Domain, limit: int) -> str:
    over = sum(chains > limit for chains in domain.chains.values())
    rows = [
        (chains, "OVER" if chains > limit else "", _named_source(netlist, net))
        for net, chains in domain.chains.most_common(max(over, _NETS_SHOWN))
        if chains
    ]
    return tabulate(rows, ["chains", "", "register"])


def _named_source(netlist: Netlist, net: Net) -> str:
    while not (name := netlist.net_name(net)):
        cell, _ = netlist.drivers[net]
        if cell.is_clocked or not cell.inputs:
            return netlist.cell_name(cell)
        net = next(iter(cell.inputs.values()))
    return name


def _endpoints_by_register(
    netlist: Netlist, endpoints: list[Endpoint]
) -> dict[str, list[Endpoint]]:
    groups: dict[str, list[Endpoint]] = defaultdict(list)
    for endpoint in endpoints:
        name = _family(netlist.cell_name(endpoint.cell)) if endpoint.cell else endpoint.port
        groups[name or "(unread cell output)"].append(endpoint)
    return groups


def _latest_registers(
    netlist: Netlist, timing: Timing, domain: Domain, groups: dict[str, list[Endpoint]]
) -> str:
    """Lists every register that is over the limit, and those that come closest."""
    rows = []
    for rank, (name, endpoints) in enumerate(groups.items()):
        over = sum(endpoint.logic_ps / 1000 > domain.logic_limit_ns for endpoint in endpoints)
        if over or rank < _REGISTERS_SHOWN:
            start = _named_source(netlist, timing.path(endpoints[0])[0][0])
            rows.append((endpoints[0].logic_ps / 1000, over, name, start))
    return tabulate(rows, ["ns", "pins over", "register", "from"], floatfmt=".3f")


def _path(netlist: Netlist, timing: Timing, name: str, endpoint: Endpoint) -> str:
    lines = [f"{name}  ({endpoint.launch or 'input'} -> {endpoint.capture})"]
    for net, ps in timing.path(endpoint):
        cell, pin = netlist.drivers.get(net, (None, ("", 0)))
        driver = f"{cell.kind}.{pin[0]}" if cell else "input"
        lines.append(f"  {ps / 1000:6.3f}  {driver:20}{netlist.net_name(net) or ''}".rstrip())
    if endpoint.cell:
        sink = f"{endpoint.cell.kind}.{endpoint.port}"
        lines.append(
            f"  {endpoint.logic_ps / 1000:6.3f}  {sink:20}{netlist.cell_name(endpoint.cell)}"
        )
    return "\n".join(lines)
