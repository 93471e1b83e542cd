"""The second stage of the depthwise engine: from sums to scratchpad words."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import walk_items
from hw.conv.codes import MakeCodes
from hw.conv.drain import ResultReader
from hw.lib.loops import tally
from hw.lib.pipeline import delay, register
from hw.lib.ram import parameter_memory
from hw.lib.streams import Queue, fires, flow
from hw.pe.rescale import RESCALE_TAG
from hw.pe.results import result_port
from hw.scratchpad.banks import bank_of
from hw.spec.arithmetic import RESCALE_INPUT_BITS
from hw.spec.config import Config
from hw.spec.depthwise import PARAMETER_ENTRIES, SUM_BITS
from hw.spec.descriptors import ADDRESS_BITS, COORDINATE_BITS, PARAMETER_WORDS, Depthwise

#: Words that can be on their way to the scratchpad. It covers the stage's latency.
_WORDS_AHEAD = 32
#: An item's column, and its address as that of its row and an offset.
_ITEM = data.StructLayout({"column": COORDINATE_BITS, "row": ADDRESS_BITS, "offset": ADDRESS_BITS})


class DepthwiseOutput(wiring.Component):
    """Reads the result ring, adds biases, makes codes and writes them.

    Sums wrap at `RESCALE_INPUT_BITS` and are not clipped, so the compiler sends only layers whose
    sums fit. Throughput is one sum in each cycle, while the scratchpad keeps up.

    Members:
        jobs: `Depthwise` descriptors. Each is taken when its last word has been written.
        results: The read port of the result ring.
        table, scales, biases: Writes from the weight loader.
        writes: Words for the scratchpad.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Depthwise)),
                "results": Out(result_port(config, SUM_BITS)),
                "table": In(flow(layouts.table_write(config))),
                "scales": In(flow(layouts.scale_write(config))),
                "biases": In(flow(layouts.bias_write(config))),
                "writes": Out(stream.Signature(layouts.scratchpad_write(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job, room = self._config, self.jobs.payload, Signal()
        read = ResultReader(m, config, self.jobs, self.results, room=room)
        m.submodules.codes = codes = MakeCodes(config, scale_entries=PARAMETER_ENTRIES, plain=True)
        m.submodules.queue = queue = Queue(self.writes.payload.shape(), depth=_WORDS_AHEAD)
        wiring.connect(m, queue.o, wiring.flipped(self.writes))
        for name in ("table", "scales"):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(codes, name))

        # Cycles are counted from the choice of a sum.
        biased = read.latency + 1
        written = biased + codes.latency
        tag = Signal(RESCALE_TAG)
        m.d.comb += [
            tag.valid.eq(read.advance),
            tag.block.eq(read.block.index),
            tag.half.eq(read.line.index),
            codes.job.eq(job),
            codes.tag.eq(delay(m, tag, biased - codes.lead)),
        ]
        biases = self._biases(m, delay(m, tag, read.latency - 3))
        for total, value, bias in zip(codes.i, self.results.sums[0], biases, strict=True):
            m.d.comb += total.eq(register(m, (value.as_unsigned() + bias)[:RESCALE_INPUT_BITS]))

        address, past_lead = self._address(m, read)
        emits = read.line.done & past_lead
        ahead = tally(m, _WORDS_AHEAD.bit_length(), up=emits, down=fires(self.writes))
        late_address = delay(m, address, written - 3)
        m.d.comb += [
            room.eq(~ahead[-1]),
            queue.i.valid.eq(register(m, delay(m, emits, written - 1), keep=True)),
            queue.i.payload.data.eq(codes.o),
            queue.i.payload.address.eq(register(m, late_address)),
            queue.i.payload.bank.eq(delay(m, bank_of(config, address), written - 2)),
        ]
        m.d.sync += self.jobs.ready.eq(fires(self.writes) & ~read.work.active & (ahead == 1))
        return m

    def _biases(self, m: Module, tag: data.View) -> data.View:
        """Builds the bias memory, and returns a sum's biases three cycles after its `tag`."""
        job = self.jobs.payload
        entry = job.bias_address + Mux(job.product, Cat(tag.half, tag.block), tag.block)
        parts = parameter_memory(
            m, "biases", self.biases, register(m, entry),
            parts=PARAMETER_WORDS, depth=PARAMETER_ENTRIES,
        )  # fmt: skip
        return layouts.sums(self._config)(Cat(parts))

    def _address(self, m: Module, read: ResultReader) -> tuple[Signal, Value]:
        """Returns a sum's address two cycles after it is chosen, and at once whether it has one."""
        job = self.jobs.payload
        item, first, following = Signal(_ITEM, reset_less=True), Signal(_ITEM), Signal(_ITEM)
        past_lead = item.column >= job.lead
        m.d.comb += first.row.eq(job.output_address)
        with m.If(item.column == job.columns):
            m.d.comb += following.row.eq(item.row + job.output_row_stride)
        with m.Else():
            m.d.comb += [
                following.column.eq(item.column + 1),
                following.row.eq(item.row),
                following.offset.eq(Mux(past_lead, item.offset + job.output_column_stride, 0)),
            ]
        walk_items(m, item, following, read.lane, read.block, start=(read.work.begins, first))
        block = register(m, read.block.offset(job.output_block_stride, ADDRESS_BITS))
        pixel = register(m, (item.row + item.offset)[:ADDRESS_BITS])
        return register(m, (pixel + block)[:ADDRESS_BITS], name="address"), past_lead
