"""The last stage of a convolution: from sums to scratchpad words."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.bias import AddBias
from hw.conv.codes import MakeCodes
from hw.conv.cursor import Cursor
from hw.conv.pooling import Pooling
from hw.lib.pipeline import delay
from hw.lib.streams import flow
from hw.pe.rescale import RESCALE_TAG
from hw.spec.config import Config
from hw.spec.descriptors import SCALE_ADDRESS_BITS, Conv
from hw.winograd.gain import RemoveGain


class OutputStage(wiring.Component):
    """Turns sums into codes: bias, Winograd gain, rescaling, activation table and pooling.

    `hw.spec.arithmetic` gives the formula. Latency is `latency.OUTPUT_STAGE`, or a few cycles more
    or less in a core with shared rescalers or without F(4x4,3x3). Throughput is one vector in each
    cycle, and it never stalls.

    Members:
        job: The descriptor in progress. It must hold until `finished`.
        table, scales, biases: Writes from the weight loader to the activation table, the scale
            memory and the bias memory.
        i: Vectors of sums, in the order that `Cursor` describes. `valid` comes
            `latency.BIAS_READ` cycles before each.
        writes: Words for the scratchpad.
        finished: Pulses with the job's last word.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "table": In(flow(layouts.table_write(config))),
                "scales": In(flow(layouts.scale_write(config))),
                "biases": In(stream.Signature(layouts.bias_write(config))),
                "i": In(flow(layouts.sums(config))),
                "writes": Out(flow(layouts.scratchpad_write(config))),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job = self._config, self.job
        m.submodules.cursor = cursor = Cursor(config)
        m.submodules.bias = bias = AddBias(config)
        m.submodules.gain = gain = RemoveGain(config)
        m.submodules.codes = codes = MakeCodes(config, scale_entries=1 << SCALE_ADDRESS_BITS)
        # Cycles are counted from `place`.
        place, rescales = cursor.place, bias.lead + bias.latency + gain.latency
        m.submodules.pooling = pooling = Pooling(config, lead=rescales + codes.latency)
        for mine, theirs in (
            (self.table, codes.table),
            (self.scales, codes.scales),
            (self.biases, bias.biases),
            (self.writes, pooling.writes),
        ):
            wiring.connect(m, wiring.flipped(mine), theirs)

        tag = Signal(RESCALE_TAG)
        void = job.pool_x_void & (place.x == job.width) | job.pool_y_void & (place.y == job.height)
        m.d.comb += [stage.job.eq(job) for stage in (cursor, bias, codes, pooling)]
        m.d.comb += [
            cursor.advance.eq(self.i.valid),
            bias.place.eq(place),
            bias.i.eq(self.i.payload),
            gain.algorithm.eq(job.algorithm),
            gain.i.eq(bias.o),
            tag.valid.eq(place.valid),
            tag.block.eq(place.block),
            tag.half.eq(place.half),
            tag.continues.eq(job.average & (job.average_more | ~place.first_item)),
            codes.tag.eq(delay(m, tag, rescales - codes.lead)),
            codes.void.eq(delay(m, void, rescales - codes.lead)),
            codes.i.eq(gain.o),
            pooling.place.eq(place),
            pooling.i.eq(codes.o),
        ]
        written = rescales + codes.latency + pooling.latency
        m.d.sync += self.finished.eq(delay(m, place.ends_job, written - 1))
        return m
