# amaranth: UnusedElaboratable=no
"""A stand-in with the core's ports that makes plain bus traffic, or breaks a rule on request."""

import functools
from enum import IntEnum

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import wiring

from hw.core import Core
from hw.spec.config_file import board_config
from hw.verilog import TOP_MODULE, component_verilog

CONFIG = board_config("pynq-z2")
MASTERS = ("table", "even", "odd", "load", "store")


class Setting(IntEnum):
    """Register addresses, clear of those that a simulated device polls."""

    START = 0x100
    MASTERS = 0x104  #: One bit for each of `MASTERS`.
    ADDRESS = 0x108  #: Of every burst.
    BEATS = 0x10C
    BURSTS = 0x110  #: For each master.
    FAULT = 0x114
    CYCLES = 0x118  #: From the first cycle with a valid address to the last handshake.
    CHECKSUM = 0x11C  #: Of the low words that `even` reads.
    UNRESET = 0x120  #: A register that nothing sets.


class Fault(IntEnum):
    NONE = 0
    UNSTABLE_ADDRESS = 1
    UNSTABLE_DATA = 2
    NO_LAST = 3
    EARLY_INTERRUPT = 4
    FIXED_BURST = 5


class TrafficCore(wiring.Component):
    def __init__(self):
        super().__init__(Core(CONFIG).signature)

    def elaborate(self, _platform):
        m = Module()
        values = {key: Signal(32, reset_less=key == Setting.UNRESET) for key in Setting}
        self._serve_registers(m, values)
        start, fault = values[Setting.START][0], values[Setting.FAULT]
        with m.If(start):
            m.d.sync += start.eq(0)

        noise = Signal(8)
        m.d.sync += noise.eq(noise + 1)
        open_bursts = [self._drive(m, name, values, noise) for name in MASTERS]
        running = Cat(count.any() for count in open_bursts).any()
        cycles, checksum = values[Setting.CYCLES], values[Setting.CHECKSUM]
        m.d.sync += cycles.eq(Mux(start, 0, cycles + running))
        with m.If(self.m_axi_even.rvalid):
            m.d.sync += checksum.eq(checksum + self.m_axi_even.rdata)
        early = (fault == Fault.EARLY_INTERRUPT) & (cycles > 4)
        m.d.comb += self.irq.eq(~start & (~running | early))
        return m

    def _serve_registers(self, m, values):
        bus = self.s_axil
        writing = bus.awvalid & bus.wvalid & ~bus.bvalid
        m.d.comb += [bus.awready.eq(writing), bus.wready.eq(writing), bus.arready.eq(~bus.rvalid)]
        m.d.sync += bus.bvalid.eq(Mux(bus.bvalid, ~bus.bready, writing))
        m.d.sync += bus.rvalid.eq(Mux(bus.rvalid, ~bus.rready, bus.arvalid))
        with m.If(~bus.rvalid):
            m.d.sync += bus.rdata.eq(Array(values.values())[bus.araddr[2:6]] * bus.araddr[8])
        for key, value in values.items():
            with m.If(writing & (bus.awaddr == key)):
                m.d.sync += value.eq(bus.wdata)

    def _drive(self, m, name, values, noise):
        bus = getattr(self, f"m_axi_{name}")
        fault, beats = values[Setting.FAULT], values[Setting.BEATS]

        def address(pin):
            return getattr(bus, ("aw" if name == "store" else "ar") + pin)

        unissued, unsent, unfinished, beat = (Signal(16) for _ in range(4))
        m.d.comb += [
            address("valid").eq(unissued.any()),
            address("addr").eq(values[Setting.ADDRESS]),
            address("len").eq(beats - 1),
            address("size").eq(3),
            address("burst").eq(fault != Fault.FIXED_BURST),
            address("prot").eq(noise * (fault == Fault.UNSTABLE_ADDRESS)),
        ]
        m.d.sync += unissued.eq(unissued - (address("valid") & address("ready")))
        if name == "store":
            last = beat == beats - 1
            m.d.comb += [
                bus.wvalid.eq(unsent.any()),
                bus.wdata.eq(Mux(fault == Fault.UNSTABLE_DATA, noise, beat)),
                bus.wstrb.eq(0x0F),
                bus.wlast.eq(last & (fault != Fault.NO_LAST)),
                bus.bready.eq(1),
            ]
            with m.If(bus.wvalid & bus.wready):
                m.d.sync += [beat.eq(Mux(last, 0, beat + 1)), unsent.eq(unsent - last)]
            m.d.sync += unfinished.eq(unfinished - bus.bvalid)
        else:
            m.d.comb += bus.rready.eq(1)
            m.d.sync += unfinished.eq(unfinished - (bus.rvalid & bus.rlast))
        with m.If(values[Setting.START][0] & values[Setting.MASTERS][MASTERS.index(name)]):
            for count in (unissued, unsent, unfinished):
                m.d.sync += count.eq(values[Setting.BURSTS])
        return unfinished


@functools.cache
def traffic_verilog():
    return component_verilog(TrafficCore(), TOP_MODULE, array_clock=True)


def run_traffic(device, masters, address, beats=16, bursts=1, fault=Fault.NONE):
    """Returns the cycles that the traffic took."""
    for setting, value in (
        (Setting.MASTERS, sum(1 << MASTERS.index(name) for name in masters)),
        (Setting.ADDRESS, address),
        (Setting.BEATS, beats),
        (Setting.BURSTS, bursts),
        (Setting.FAULT, fault),
        (Setting.START, 1),
    ):
        device.write_register(setting, value)
    assert device.wait(100_000)
    return device.read_register(Setting.CYCLES)


def whole_page(buffer):
    """The address of the first 4 KiB page that starts in the buffer."""
    return buffer.address + -buffer.address % 4096
