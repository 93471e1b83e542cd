"""Turns beats from DDR into tables, scales, biases and transformed weights."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw import layouts
from hw.dma.tables import TableUnpacker
from hw.lib.loops import Loop
from hw.lib.streams import Narrow, Widen, Work, fires, flow
from hw.spec.config import Config
from hw.spec.depthwise import ROW_TAPS
from hw.spec.descriptors import BUFFER_BITS, PARAMETER_WORDS, SCALE_WORDS, TABLE_WORDS, Weights
from hw.spec.winograd import KERNEL_SIZE, Algorithm
from hw.winograd.tile import WeightTransform


class WeightLoader(wiring.Component):
    """Routes the words of a `Weights` descriptor to their memories, transforming the weights.

    A word of weights holds one input channel's weights for a block of output channels. Under
    Winograd, nine words in a row are 3x3 kernels, and become one row in each of 16 or 36
    consecutive matrices.

    Latency is the weight transform's or the table unpacker's, and at most one cycle more.
    Throughput is one word in and one row out in each cycle, whichever is the limit.

    Members:
        jobs: `Weights` descriptors. Each is taken with its last write.
        even, odd: Alternate beats of the stream, from two AXI ports.
        table, scales, biases, weights: Writes to the activation table and to the scale, bias and
            weight memories of the array's engine.
        depthwise: The same for the depthwise engine.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Weights)),
                "even": In(stream.Signature(config.ports.data_bits)),
                "odd": In(stream.Signature(config.ports.data_bits)),
                "table": Out(flow(layouts.table_write(config))),
                "scales": Out(flow(layouts.scale_write(config))),
                "biases": Out(stream.Signature(layouts.bias_write(config))),
                "weights": Out(flow(layouts.weight_write(config))),
                "depthwise": Out(layouts.depthwise_constants(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job = self._config, self.jobs.payload
        m.submodules.transform = transform = WeightTransform(config)
        m.submodules.unpacker = unpacker = TableUnpacker(config)
        words = self._words(m)

        table, scales, biases, weights = (
            self._either_engine(m, name) for name in ("table", "scales", "biases", "weights")
        )
        code_bits = exact_log2(TABLE_WORDS)
        first_code = job.table_address.shift_left(code_bits)
        final_code = Cat(Const(-1, code_bits), job.tables)
        table_done = self._entries(m, table, unpacker.o, 1, first_code, final_code)
        tables_read = Loop(m, job.tables, unpacker.ends_block)
        m.d.comb += [
            unpacker.packed.eq(job.packed),
            unpacker.i.payload.eq(words.payload),
            table.valid.eq(unpacker.o.valid),
        ]
        scales_done = self._entries(m, scales, words, SCALE_WORDS, job.scale_address, job.scales)
        biases_done = self._entries(m, biases, words, PARAMETER_WORDS, job.bias_address, job.biases)
        final_tap = Mux(job.algorithm == Algorithm.DIRECT, 0, KERNEL_SIZE**2 - 1)
        _, _, read = self._matrix_loops(m, final_tap, fires(transform.i))
        m.d.comb += [transform.algorithm.eq(job.algorithm), transform.i.payload.eq(words.payload)]

        work = Work(m, self.jobs)
        with m.FSM():
            with m.State("Idle"), m.If(work.begins):
                with m.If(job.activation_table):
                    m.next = "Table"
                with m.Else():
                    m.next = "Scales"
            for state, sink, done, following in (
                ("Table", unpacker.i, tables_read.done, "Idle"),
                ("Scales", scales, scales_done, "Biases"),
                ("Biases", biases, biases_done, "Weights"),
                ("Weights", transform.i, read.done, "Idle"),
            ):
                with m.State(state):
                    m.d.comb += [sink.valid.eq(words.valid), words.ready.eq(sink.ready)]
                    with m.If(done):
                        m.next = following

        final_position = layouts.per_algorithm(job.algorithm, lambda a: a.positions - 1)
        position, row, matrix = self._matrix_loops(m, final_position, transform.o.valid)
        positions = layouts.per_algorithm(job.algorithm, lambda a: a.positions)
        first_step = Signal(BUFFER_BITS, reset_less=True)
        with m.If(work.begins | row.done):
            m.d.sync += first_step.eq(Mux(work.begins, job.weight_address, first_step + positions))
        m.d.comb += [
            weights.valid.eq(transform.o.valid),
            weights.payload.data.eq(transform.o.payload),
            weights.payload.diagonal.eq(job.diagonal),
            weights.payload.bank.eq(row.index),
            weights.payload.address.eq(first_step + position.index),
            self.jobs.ready.eq(matrix.done | table_done),
        ]
        return m

    def _either_engine(self, m: Module, name: str) -> stream.Interface:
        """Returns a stream that leads to the memory of this `name` in the job's engine."""
        array, depthwise = getattr(self, name), getattr(self.depthwise, name)
        writes = stream.Signature(array.payload.shape()).create()
        beside = self.jobs.payload.depthwise
        m.d.comb += [
            array.valid.eq(writes.valid & ~beside),
            array.payload.eq(writes.payload),
            depthwise.valid.eq(writes.valid & beside),
            depthwise.payload.address.eq(writes.payload.address),
            depthwise.payload.bank.eq(writes.payload.bank),
            writes.ready.eq(array.ready | beside),
        ]
        # Weights that could be transformed are wider than the depthwise engine's.
        for narrow, value in zip(depthwise.payload.data, writes.payload.data, strict=True):
            m.d.comb += narrow.eq(value)
        return writes

    def _words(self, m: Module) -> stream.Interface:
        """Joins the two ports' beats, and regroups them as words."""
        pair_bits, word_bits = 2 * len(self.even.payload), 8 * self._config.word_bytes
        if word_bits < pair_bits:
            gears = Narrow(word_bits, parts=pair_bits // word_bits)
        else:
            gears = Widen(pair_bits, parts=word_bits // pair_bits)
        m.submodules.gears = gears
        m.d.comb += [
            gears.i.valid.eq(self.even.valid & self.odd.valid),
            gears.i.payload.eq(Cat(self.even.payload, self.odd.payload)),
        ]
        # An empty port is ready while a word is wanted, so that its reader can report a fault.
        wanted = gears.o.ready & ~gears.o.valid
        for port, other in ((self.even, self.odd), (self.odd, self.even)):
            m.d.comb += port.ready.eq(Mux(port.valid, gears.i.ready & other.valid, wanted))
        return gears.o

    def _matrix_loops(self, m: Module, final: Value, advance: Value) -> tuple[Loop, Loop, Loop]:
        element = Loop(m, final, advance)
        job = self.jobs.payload
        final_row = Mux(job.depthwise, ROW_TAPS - 1, self._config.array.channels - 1)
        row = Loop(m, final_row, element.done, cut=job.diagonal)
        return element, row, Loop(m, job.matrices, row.done)

    def _entries(
        self,
        m: Module,
        port: stream.Interface,
        words: stream.Interface,
        parts: int,
        first: ValueLike,
        final: ValueLike,
    ) -> Value:
        """Addresses the words that pass through `port`, and says when the last has."""
        part = Loop(m, parts - 1, fires(port))
        entry = Loop(m, final, part.done)
        m.d.comb += [
            port.payload.data.eq(words.payload),
            port.payload.bank.eq(part.index),
            port.payload.address.eq(first + entry.index),
        ]
        return entry.done
