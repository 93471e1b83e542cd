"""The first stage of the depthwise engine: from the scratchpad to sums."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.patches import PatchReader
from hw.depthwise.array import DepthwiseArray
from hw.depthwise.weights import DepthwiseWeights
from hw.depthwise.window import Window
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import delay
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Work, flow
from hw.pe.results import Results, result_port
from hw.spec.config import RESULT_ENTRIES, Config
from hw.spec.depthwise import HISTORY_STEPS, SUM_BITS
from hw.spec.descriptors import Depthwise


class DepthwiseMultiply(wiring.Component):
    """Reads patches, multiplies each word as it arrives, and accumulates.

    No word serves two output blocks, so there is no patch ring. Reading waits instead while the
    result ring has no room.

    Throughput is one step in each cycle for which the scratchpad is free.

    Members:
        jobs: `Depthwise` descriptors. Each is taken when its last words have come.
        weights: Writes to the weight memory, with the tap as `bank`.
        reads: A port of the scratchpad.
        results: The read port of the result ring.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Depthwise)),
                "weights": In(flow(layouts.tap_write(config))),
                "reads": Out(layouts.read_port(config)),
                "results": In(result_port(config, SUM_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job, words = self._config, self.jobs.payload, self.reads.words
        add_with_own_reset(m, reader=(reader := PatchReader(config)))
        wiring.connect(m, reader.requests, wiring.flipped(self.reads.requests))
        # Each step of a product is a sum of its own.
        claims = reader.claims & (reader.ends_patch | job.product)
        claimed = tally(m, RESULT_ENTRIES.bit_length(), up=claims, down=self.results.release)
        m.d.comb += [
            reader.job.eq(job),
            reader.begins.eq(Work(m, self.jobs).begins),
            reader.room.eq(~claimed[-1]),
        ]

        depth = Loop(m, job.depth, words.valid)
        block = Loop(m, job.output_blocks, depth.done)
        m.d.sync += self.jobs.ready.eq(Loop(m, job.bundles, block.done).done)
        step = Signal(range(HISTORY_STEPS))
        with m.If(words.valid):
            m.d.sync += step.eq(Mux(block.done, 0, step + 1))

        m.submodules.window = window = Window(config)
        m.submodules.weights = memory = DepthwiseWeights(config)
        m.submodules.array = array = DepthwiseArray(config)
        m.submodules.results = results = Results(config, bits=SUM_BITS, paired=False)
        wiring.connect(m, wiring.flipped(self.weights), memory.writes)
        wiring.connect(m, wiring.flipped(self.results), results.port)
        inputs = Cat(layouts.centred(word) for word in words.payload[: len(window.i)])
        early = memory.latency - window.latency
        # `valid` and `last` go one cycle ahead of the sums.
        lag = memory.latency + array.latency - 1
        m.d.comb += [
            window.valid.eq(delay(m, words.valid, early)),
            window.step.eq(delay(m, step, early)),
            window.i.eq(delay(m, inputs, early, keep=True)),
            array.window.eq(window.o),
            memory.address.eq(job.weight_address + step),
            array.weights.eq(memory.weights),
            results.valid.eq(delay(m, words.valid, lag)),
            results.last.eq(delay(m, depth.last | job.product, lag)),
        ]
        for sources, sinks in zip(array.sums, results.sums, strict=True):
            m.d.comb += [sink.eq(source) for source, sink in zip(sources, sinks, strict=True)]
        return m
