"""The part of an output stage that both engines have: from biased sums to codes."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import delay, register
from hw.lib.ram import parameter_memory
from hw.lib.streams import flow
from hw.pe.rescale import RESCALE_TAG, Rescale
from hw.pe.table import ActivationTable
from hw.spec.arithmetic import RESCALE_INPUT_BITS
from hw.spec.config import Config
from hw.spec.descriptors import SCALE_WORDS, Conv


class MakeCodes(wiring.Component):
    """Rescales sums and applies the activation function, and holds the scales and the tables.

    A `plain` one has no averages and no 16-bit codes. Latency from `i` is that of `Rescale` plus
    that of `ActivationTable`, and throughput is one vector in each cycle.

    Members:
        job: The descriptor in progress.
        table, scales: Writes from the weight loader.
        tag: What a vector belongs to, `lead` cycles before the vector.
        void: The vector is pooling's padding. This comes with `tag`.
        i: Vectors of sums with their biases.
        o: Words of codes.
    """

    #: Cycles from an output block's index to its scales: add, copy the address, read.
    lead = 3

    def __init__(self, config: Config, *, scale_entries: int, plain: bool = False) -> None:
        self._config, self._scale_entries = config, scale_entries
        self._rescale = Rescale(config, plain=plain)
        self.latency = self._rescale.latency + ActivationTable.latency
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "table": In(flow(layouts.table_write(config))),
                "scales": In(flow(layouts.scale_write(config))),
                "tag": In(RESCALE_TAG),
                "void": In(1),
                "i": In(layouts.vector(config, RESCALE_INPUT_BITS)),
                "o": Out(layouts.word(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, block = self.job, self.tag.block
        m.submodules.rescale = rescale = self._rescale
        m.submodules.lookup = lookup = ActivationTable(self._config)
        wiring.connect(m, wiring.flipped(self.table), lookup.entries)
        scales = parameter_memory(
            m, "scales", self.scales, register(m, job.scale_address + block),
            parts=SCALE_WORDS, depth=self._scale_entries,
        )  # fmt: skip
        slot = (job.table_address + Mux(job.channel_tables, block, 0))[: len(lookup.slot)]

        for name in ("relu", "wide", "average", "product", "zero_point"):
            m.d.comb += getattr(rescale, name).eq(job[name])
        looks_up = self.lead + rescale.latency
        m.d.comb += [
            rescale.tag.eq(delay(m, self.tag, self.lead)),
            rescale.scales.eq(Cat(scales)),
            rescale.i.eq(self.i),
            lookup.enabled.eq(job.activation_table),
            lookup.slot.eq(delay(m, slot, looks_up - 1)),
            lookup.void.eq(delay(m, self.void, looks_up)),
            lookup.i.eq(rescale.o),
            self.o.eq(lookup.o),
        ]
        return m
