"""The first stage of the depthwise engine: from the scratchpad to sums."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.patches import PatchReader
from hw.depthwise.array import RECODED_BITS, DepthwiseArray
from hw.depthwise.window import Window
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import broadcast, delay, register
from hw.lib.ram import banked_rams
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Work, flow
from hw.pe.results import Results, result_port
from hw.spec.config import Config, depthwise_weight_style
from hw.spec.depthwise import HISTORY_STEPS, RECODING, ROW_TAPS, SUM_BITS
from hw.spec.descriptors import BUFFER_BITS, Depthwise

#: From a step's words to the array's operands: the address, the memory and its output register.
_OPERAND_FETCH = 3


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
        claimed = tally(m, config.result_depth.bit_length(), up=claims, down=self.results.release)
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
        m.submodules.array = array = DepthwiseArray(config)
        m.submodules.results = results = Results(config, bits=SUM_BITS, paired=False)
        wiring.connect(m, wiring.flipped(self.results), results.port)
        inputs = Cat(layouts.centred(word) for word in words.payload[: len(window.i)])
        early = _OPERAND_FETCH - window.latency
        # `valid` and `last` go one cycle ahead of the sums.
        lag = _OPERAND_FETCH + array.latency - 1
        m.d.comb += [
            window.valid.eq(delay(m, words.valid, early)),
            window.step.eq(delay(m, step, early)),
            window.i.eq(delay(m, inputs, early, keep=True)),
            array.window.eq(window.o),
            array.weights.eq(self._weights(m, (job.weight_address + step)[:BUFFER_BITS])),
            results.valid.eq(delay(m, words.valid, lag)),
            results.last.eq(delay(m, depth.last | job.product, lag)),
        ]
        for sources, sinks in zip(array.sums, results.sums, strict=True):
            m.d.comb += [sink.eq(source) for source, sink in zip(sources, sinks, strict=True)]
        return m

    def _weights(self, m: Module, address: Value) -> Value:
        """Builds the weight memory, and returns a step's weights `_OPERAND_FETCH` cycles later."""
        config, loaded = self._config, self.weights.payload
        row = layouts.vector(config, RECODED_BITS)
        recoded = flow(layouts.write(row, BUFFER_BITS, banks=ROW_TAPS)).create()
        m.d.comb += [
            recoded.valid.eq(self.weights.valid),
            recoded.payload.address.eq(loaded.address),
            recoded.payload.bank.eq(loaded.bank),
        ]
        for new, old in zip(recoded.payload.data, loaded.data, strict=True):
            m.d.comb += new.eq(old + RECODING)
        depth = config.buffers.depthwise_steps
        style = depthwise_weight_style(depth)
        rams = banked_rams(m, "weights", recoded, banks=ROW_TAPS, depth=depth, style=style)
        addresses = broadcast(m, address, users=len(rams), loads_each=row.size)
        m.d.comb += [ram.read.addr.eq(copy) for ram, copy in zip(rams, addresses, strict=True)]
        return register(m, Cat(ram.read.data for ram in rams), name="weights", keep=True)
