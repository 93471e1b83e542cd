"""The registers of `hw.spec.registers`."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw.ctrl.counters import COUNTER_ADDRESS, LayerCounters
from hw.ctrl.lite import LiteSlave
from hw.ctrl.supervisor import ENGINES_STATE, Supervisor
from hw.dma.bursts import WINDOW
from hw.lib import axi
from hw.lib.pipeline import register
from hw.lib.reset import add_with_own_reset
from hw.spec import registers
from hw.spec.config import Config
from hw.spec.descriptors import SEQUENCE_BITS
from hw.spec.registers import Control, Register

#: What the host has set for a run.
SETTINGS = wiring.Signature(
    {
        "table_address": Out(axi.ADDRESS_BITS),
        "table_length": Out(SEQUENCE_BITS),
        "constants": Out(WINDOW),
        "data": Out(WINDOW),
    }
)


class Registers(wiring.Component):
    """The registers through which the host sets up, starts and watches runs.

    It takes one read and one write at a time, and answers within six cycles.

    Members:
        bus: The AXI4-Lite port.
        irq: High from the end of a run until it is acknowledged.
        status: What `Register.STATUS` reads.
        settings: The run's copy of the settings, which changes only as a run starts.
        engines: The engines' control and status.
        enable: High while the engines run. They are held in reset otherwise.
        ending: Pulses as `enable` falls.
        retired: How many descriptors have finished, for `Register.PROGRESS`.
        counter_address, counter: The read port of the layer counters.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "bus": In(axi.lite_signature(registers.ADDRESS_BITS)),
                "irq": Out(1),
                "status": Out(len(registers.Status)),
                "settings": Out(SETTINGS),
                "engines": In(ENGINES_STATE),
                "enable": Out(1),
                "ending": Out(1),
                "retired": In(SEQUENCE_BITS),
                "counter_address": Out(COUNTER_ADDRESS),
                "counter": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slave, supervisor = LiteSlave(read_latency=LayerCounters.read_latency), Supervisor()
        add_with_own_reset(m, slave=slave, supervisor=supervisor)
        wiring.connect(m, wiring.flipped(self.bus), slave.bus)
        wiring.connect(m, wiring.flipped(self.engines), supervisor.engines)
        m.d.comb += [self.enable.eq(supervisor.enable), self.ending.eq(supervisor.ending)]

        queued = Signal()
        readable = self._settings(m, slave.writes, supervisor, queued)
        readable |= self._run(m, slave.writes, supervisor, queued)
        readable |= {Register.ID: registers.CORE_ID, Register.FINGERPRINT: self._config.fingerprint}
        # Each is zero unless it is addressed, so an OR takes the place of a wide multiplexer.
        addressed = [
            register(m, Mux(slave.read_address != address, 0, value), name="addressed")
            for address, value in readable.items()
        ]

        window_bits = exact_log2(registers.COUNTER_SLOTS * registers.COUNTER_SLOT_BYTES)
        in_counters = slave.read_address[window_bits:] == registers.COUNTERS_BASE >> window_bits
        m.d.comb += [
            self.counter_address.eq(slave.read_address[2:]),
            slave.read_data.eq(reduce(or_, addressed, Mux(in_counters, self.counter, 0))),
        ]
        return m

    def _settings(
        self, m: Module, writes: stream.Interface, supervisor: Supervisor, queued: Signal
    ) -> dict[Register, Value]:
        settings, write = self.settings, writes.payload
        addresses = {
            Register.TABLE_ADDRESS: settings.table_address,
            Register.CONSTANTS_ADDRESS: settings.constants.start,
            Register.CONSTANTS_END: settings.constants.end,
            Register.DATA_ADDRESS: settings.data.start,
            Register.DATA_END: settings.data.end,
        }
        counts = {
            Register.TABLE_LENGTH: settings.table_length,
            Register.WATCHDOG: supervisor.watchdog,
        }
        staged = {}
        for address, setting in (addresses | counts).items():
            staged[address] = held = Signal(len(setting), name=address.name.lower())
            mask = -registers.BUFFER_ALIGNMENT if address in addresses else -1
            for start, strobe in zip(range(0, len(held), 8), write.strobes, strict=False):
                with m.If(writes.valid & (write.address == address) & strobe & ~queued):
                    m.d.sync += held[start : start + 8].eq((write.data & mask)[start:])
            in_use = Signal(len(setting), reset_less=True)
            with m.If(supervisor.start):
                m.d.sync += in_use.eq(held)
            m.d.comb += setting.eq(in_use & mask)
        return staged

    def _run(
        self, m: Module, writes: stream.Interface, supervisor: Supervisor, queued: Signal
    ) -> dict[Register, Value]:
        def commands(control: Control) -> Value:
            write = writes.payload
            addressed = writes.valid & (write.address == Register.CONTROL) & write.strobes[0]
            return addressed & write.data[exact_log2(control)]

        start, cycles, retired = supervisor.start, Signal(32), Signal.like(self.retired)
        starts = commands(Control.START) & ~supervisor.busy & ~start
        aborts = commands(Control.ABORT)
        proceeds = queued & supervisor.idle & ~supervisor.causes.as_value().any() & ~aborts
        m.d.sync += [
            start.eq(starts | proceeds),
            queued.eq(commands(Control.QUEUE) | queued & ~start & ~aborts),
            supervisor.abort.eq(aborts),
            # The start write is a cycle old when `start` pulses, and two when `busy` rises.
            cycles.eq(Mux(start, 2, cycles + supervisor.busy)),
        ]
        previous_cycles = Signal(32, reset_less=True)
        with m.If(start):
            m.d.sync += [previous_cycles.eq(cycles), retired.eq(0)]
        with m.Elif(supervisor.enable):
            m.d.sync += retired.eq(self.retired)
        self._interrupt(m, supervisor.done, commands(Control.ACKNOWLEDGE), clears=starts | aborts)
        m.d.comb += self.status.eq(Cat(supervisor.busy, self.irq, supervisor.causes, queued))
        fault_source = supervisor.fault_source
        return {
            Register.STATUS: self.status,
            Register.CYCLES: cycles,
            Register.PREVIOUS_CYCLES: previous_cycles,
            Register.PROGRESS: retired,
            Register.FAULT: fault_source.engine.shift_left(registers.FAULT_ENGINE_SHIFT)
            | fault_source.count,
        }

    def _interrupt(self, m: Module, done: Value, acknowledged: Value, *, clears: Value) -> None:
        """Drives `irq`. Two runs may end before the host looks, and each is acknowledged alone."""
        second = Signal()
        with m.If(clears):
            m.d.sync += [self.irq.eq(done), second.eq(0)]
        with m.Elif(done & ~acknowledged):
            m.d.sync += [self.irq.eq(1), second.eq(self.irq)]
        with m.Elif(acknowledged):
            m.d.sync += [self.irq.eq(second | done), second.eq(second & done)]
