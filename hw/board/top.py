# amaranth: UnusedElaboratable=no
"""The top level of a bitstream: the core, wired to the processing system."""

from amaranth import ClockDomain, ClockSignal, Elaboratable, Instance, Module, ResetSignal, Value
from amaranth.lib import io, wiring

from hw.board.bridge import LiteBridge
from hw.board.families import mmcm_settings, processing_system
from hw.board.leds import Indicators, led_ports
from hw.board.mmcm import Mmcm
from hw.board.reset import ResetSequencer
from hw.core import Core
from hw.spec import registers
from hw.spec.config import Config
from hw.verilog import TOP_MODULE, to_verilog

BOARD_MODULE = f"{TOP_MODULE}_top"
#: On a Zynq-7000, HP0 and HP1 share one DDR port, which leaves the other to the weights.
#: The table leaves its port nearly idle, so stores take nothing from loads.
HP_PORTS = {"m_axi_load": 0, "m_axi_store": 1, "m_axi_table": 1, "m_axi_even": 2, "m_axi_odd": 3}


def board_verilog(config: Config) -> str:
    return to_verilog(BoardTop(config), BOARD_MODULE, ports=[])


class BoardTop(Elaboratable):
    """Its only pins are LEDs. Clock, reset, buses and interrupt belong to the processing system."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        ps = processing_system(self._config)(m)
        m.submodules.mmcm = mmcm = Mmcm(mmcm_settings(self._config))
        m.submodules.sequencer = sequencer = ResetSequencer()
        m.submodules.bridge = bridge = LiteBridge(
            id_bits=ps.GP_ID_BITS, address_bits=registers.ADDRESS_BITS
        )
        m.submodules.core = core = _CoreInstance(self._config, mmcm.array_clock)
        wiring.connect(m, bridge.lite, core.s_axil)

        ps.connect_gp0(bridge.cpu)
        for master, port in HP_PORTS.items():
            ps.connect_hp(port, getattr(core, master))
        ps.connect_interrupt(core.irq)
        m.submodules.ps = ps.instance()
        self._add_leds(m, core.status)

        m.d.comb += [
            mmcm.reference.eq(ps.clock),
            mmcm.reset.eq(~ps.reset_n),
            sequencer.ready.eq(mmcm.locked & ps.reset_n),
            sync.clk.eq(mmcm.core_clock),
            sync.rst.eq(sequencer.reset),
        ]
        return m

    def _add_leds(self, m: Module, status: Value) -> None:
        if ports := led_ports(self._config.board):
            m.submodules.indicators = indicators = Indicators()
            m.d.comb += indicators.status.eq(status)
            for name, port in ports.items():
                m.submodules[f"{name}_led"] = pin = io.Buffer("o", port)
                m.d.comb += pin.o.eq(getattr(indicators, name))


class _CoreInstance(wiring.Component):
    """An instance of the core's module, which is in a Verilog file of its own."""

    def __init__(self, config: Config, array_clock: Value) -> None:
        self._array_clock = {"i_array_clk": array_clock} if config.clocks.array_ratio == 2 else {}
        # This `Core` is made only for its signature, and is never elaborated.
        super().__init__(Core(config).signature)

    def elaborate(self, platform: object) -> Instance:
        pins = {
            "_".join(("i" if member.flow == wiring.In else "o", *path)): value
            for path, member, value in self.signature.flatten(self)
        }
        return Instance(
            TOP_MODULE, i_clk=ClockSignal(), i_rst=ResetSignal(), **self._array_clock, **pins
        )
