"""Writes components as Verilog with plain port names."""

import re

from amaranth import ClockDomain, Const, Module, Value
from amaranth.back import verilog
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from hw.core import Core
from hw.pe.array import ARRAY_DOMAIN
from hw.spec.config import Config

TOP_MODULE = "firelane"
_ZERO = r"\d+'[bdh][0x]+"
_ZERO_REGISTER = re.compile(rf"^( *reg [^=;]+)= {_ZERO};", re.MULTILINE)
_ZERO_MEMORY = re.compile(
    rf"^ *initial begin\n(?: *\S+ ?\[\d+\] = {_ZERO};\n)+ *end\n", re.MULTILINE
)


def core_verilog(config: Config) -> str:
    return component_verilog(Core(config), TOP_MODULE, array_clock=config.clocks.array_ratio == 2)


def component_verilog(component: wiring.Component, name: str, *, array_clock: bool = False) -> str:
    return verilog.convert(_Flattened(component, array_clock), name=name, emit_src=False)


def without_zeroed_memories(verilog: str) -> str:
    """Tools spend minutes on reading a zero for each address, and no result depends on them."""
    return _ZERO_MEMORY.sub("", verilog)


def without_zeroed_registers(verilog: str) -> str:
    return _ZERO_REGISTER.sub(r"\1;", verilog)


class _Flattened(wiring.Component):
    """Has `clk`, `rst`, perhaps `array_clk`, and names such as `bus_arvalid` that tools know."""

    def __init__(self, inner: wiring.Component, array_clock: bool) -> None:
        self._inner, self._array_clock = inner, array_clock
        self._ports = {
            "_".join(map(str, path)): (member.flow, Value.cast(value))
            for path, member, value in inner.signature.flatten(inner)
        }
        clocks = ["clk", "rst", "array_clk"] if array_clock else ["clk", "rst"]
        super().__init__(
            {name: In(1) for name in clocks}
            | {name: flow(len(value)) for name, (flow, value) in self._ports.items()}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = self._inner
        m.domains.sync = sync = ClockDomain()
        m.d.comb += [sync.clk.eq(self.clk), sync.rst.eq(self.rst)]
        if self._array_clock:
            m.domains += [array := ClockDomain(ARRAY_DOMAIN, reset_less=True)]
            m.d.comb += array.clk.eq(self.array_clk)
        for name, (flow, value) in self._ports.items():
            if flow != In:
                m.d.comb += getattr(self, name).eq(value)
            elif not isinstance(value, Const):
                m.d.comb += value.eq(getattr(self, name))
        return m
