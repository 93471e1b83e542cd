"""Copies scratchpad words to DDR."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.dma.bursts import MASTER_STATE, WINDOW, request_for
from hw.dma.writer import Writer
from hw.lib import axi
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import select
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Narrow, Queue, Work, fires
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, Store

#: More than the scratchpad's read latency, so that the bus is never kept waiting.
_READS_AHEAD = 16


class Storer(wiring.Component):
    """Runs `Store` descriptors: reads words from the scratchpad, and writes them to DDR.

    Each read has a word for every read port, which leaves the scratchpad free for the engines.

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
        m.submodules.queue = queue = Queue(self.reads.words.payload.shape(), depth=_READS_AHEAD)
        m.submodules.narrow = narrow = Narrow(
            len(writer.i.payload), parts=self._config.word_bytes // self._config.beat_bytes
        )
        wiring.connect(m, narrow.o, writer.i)
        wiring.connect(m, writer.bus, wiring.flipped(self.bus))
        wiring.connect(m, writer.state, wiring.flipped(self.state))

        self._request_words(m, freed=fires(queue.o))
        port, _ = self._word_loops(m, fires(narrow.i))
        next_port = Mux(port.done, 0, port.index + port.advance)[: len(port.index)]
        m.d.comb += [
            narrow.i.valid.eq(queue.o.valid),
            narrow.i.payload.eq(select(m, next_port, *queue.o.payload)),
            queue.o.ready.eq(narrow.i.ready & port.last),
        ]

        requesting = Work(m, self.jobs)
        requesting.until(fires(writer.requests))
        request_for(m, writer.requests.payload, job)

        m.d.comb += [
            writer.window.eq(self.window),
            writer.requests.valid.eq(requesting.active),
            queue.i.valid.eq(self.reads.words.valid),
            queue.i.payload.eq(self.reads.words.payload),
            self.jobs.ready.eq(~requesting.begins & ~requesting.active & writer.state.quiet),
        ]
        return m

    def _word_loops(self, m: Module, advance: Value) -> tuple[Loop, Loop]:
        """Returns loops over the words of one read, and of one row. No read spans two rows."""
        word = Loop(m, self.jobs.payload.words, advance)
        return Loop(m, self._config.array.read_ports - 1, advance, cut=word.last), word

    def _request_words(self, m: Module, *, freed: Value) -> None:
        """Walks the job's words, and asks for them as long as the queue will have room."""
        job, requests, reading = self.jobs.payload, self.reads.requests, Work(m, self.jobs)
        advance, address = Signal(), Signal(ADDRESS_BITS, reset_less=True)
        port, word = self._word_loops(m, advance)
        reading.until(Loop(m, job.rows, word.done).done)
        ahead = tally(m, _READS_AHEAD.bit_length(), up=port.done, down=freed)
        with m.If(reading.begins | advance):
            m.d.sync += address.eq(Mux(reading.begins, job.address, address + 1))
        with m.If(~requests.valid | requests.ready):
            m.d.comb += advance.eq(reading.active & ~ahead[-1])
            m.d.sync += requests.valid.eq(port.done)
            for index, asked in enumerate(requests.payload.addresses):
                held = Signal.like(address)
                m.d.comb += asked.eq(held)
                with m.If(port.index == index):
                    m.d.sync += held.eq(address)
                m.d.sync += requests.payload.wanted[index].eq(port.index >= index)
