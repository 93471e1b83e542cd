"""Copies scratchpad words to DDR."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.dma.bursts import MASTER_STATE, WINDOW, request_for
from hw.dma.writer import Writer
from hw.lib import axi
from hw.lib.loops import Loop, tally
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Narrow, Queue, Work, fires
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, Store

#: More than the scratchpad's read latency, so that the bus is never kept waiting.
_WORDS_AHEAD = 16


class Storer(wiring.Component):
    """Runs `Store` descriptors: reads words from the scratchpad, and writes them to DDR.

    The first beat is on the bus about 15 cycles after the descriptor came. Throughput is one beat
    in each cycle.

    Members:
        jobs: `Store` descriptors. Each is taken when its last write has been answered.
        window: The addresses that may be written.
        reads: A port of the scratchpad.
        state: Control and status; see `MASTER_STATE`.
        bus: The AXI write channels.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Store)),
                "window": In(WINDOW),
                "reads": Out(layouts.read_port(config)),
                "state": Out(MASTER_STATE),
                "bus": Out(axi.write_signature(config.ports.data_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = self.jobs.payload
        add_with_own_reset(m, writer=(writer := Writer(self._config)))
        m.submodules.queue = queue = Queue(8 * self._config.word_bytes, depth=_WORDS_AHEAD)
        m.submodules.narrow = narrow = Narrow(
            len(writer.i.payload), parts=self._config.word_bytes // self._config.beat_bytes
        )
        wiring.connect(m, queue.o, narrow.i)
        wiring.connect(m, narrow.o, writer.i)
        wiring.connect(m, writer.bus, wiring.flipped(self.bus))
        wiring.connect(m, writer.state, wiring.flipped(self.state))

        reading = Work(m, self.jobs)
        requests, asks = self.reads.requests, Signal()
        ahead = tally(m, _WORDS_AHEAD.bit_length(), up=asks, down=fires(queue.o))
        word = Loop(m, job.words, asks)
        reading.until(Loop(m, job.rows, word.done).done)
        with m.If(~requests.valid | requests.ready):
            m.d.comb += asks.eq(reading.active & ~ahead[-1])
            m.d.sync += requests.valid.eq(asks)
        address = Signal(ADDRESS_BITS, reset_less=True)
        with m.If(reading.begins | fires(requests)):
            m.d.sync += address.eq(Mux(reading.begins, job.address, address + 1))
        m.d.comb += [requests.payload.addresses[0].eq(address), requests.payload.wanted.eq(1)]

        requesting = Work(m, self.jobs)
        requesting.until(fires(writer.requests))
        request_for(m, writer.requests.payload, job)

        m.d.comb += [
            writer.window.eq(self.window),
            writer.requests.valid.eq(requesting.active),
            queue.i.valid.eq(self.reads.words.valid),
            queue.i.payload.eq(self.reads.words.payload[0]),
            self.jobs.ready.eq(~requesting.begins & ~requesting.active & writer.state.quiet),
        ]
        return m
