"""What is claimed of a block, and what its surroundings promise in return."""

from amaranth import Cat, ClockDomain, Const, Module, Signal, Value
from amaranth.back import rtlil
from amaranth.hdl import Assert, Assume, Cover
from amaranth.lib import wiring

from hw.lib.pipeline import register
from sim.formal.probe import elaborate_with_probe


def implies(condition: Value, consequence: Value) -> Value:
    return ~condition | consequence


class Channel:
    """One of an AXI port's channels, such as "ar"."""

    def __init__(self, m: Module, bus: wiring.PureInterface, prefix: str) -> None:
        self.valid, self.ready = getattr(bus, f"{prefix}valid"), getattr(bus, f"{prefix}ready")
        names = [name for name in bus.signature.members if name.startswith(prefix)]
        offer = Cat(getattr(bus, name) for name in names if name != f"{prefix}ready")
        self.fires = self.valid & self.ready
        #: The offer of the last cycle was not taken.
        self.waited = register(m, self.valid & ~self.ready)
        self.is_new = self.valid & ~self.waited
        self.is_stable = implies(self.waited, offer == register(m, offer))


class Proof:
    """A block just out of reset, whose inputs take any values that meet the `assumptions`.

    `rules` are the claims. `lemmas` describe the block's inner state closely enough for induction
    to succeed, and are proved along with the rules. `covers` must be reachable, which shows that
    the assumptions leave the rules something to say.
    """

    #: Cycles that the induction looks back.
    induction_depth = 2

    def __init__(self, block: wiring.Component) -> None:
        self.m = Module()
        self.m.submodules.block, self.inside = elaborate_with_probe(block)
        self.inputs: list[Signal] = [
            Value.cast(value)
            for _, member, value in block.signature.flatten(block)
            if member.flow == wiring.In and not isinstance(value, Const)
        ]
        self.assumptions: list[Value] = []
        self.rules: dict[str, Value] = {}
        self.lemmas: list[Value] = []
        self.covers: list[Value] = []

    def to_rtlil(self, claims: list[Value]) -> str:
        """Asserts `claims`. A proof can be converted only once."""
        m = self.m
        m.domains.sync = sync = ClockDomain()
        m.d.comb += [Assume(each) for each in self.assumptions]
        m.d.comb += [Assert(each) for each in claims]
        m.d.comb += [Cover(each) for each in self.covers]
        return rtlil.convert(m, ports=[sync.clk, *self.inputs])
