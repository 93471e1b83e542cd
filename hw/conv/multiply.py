"""The second stage of a convolution: patches and weights through the array."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value, hdl
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import final_position
from hw.conv.rings import PatchRings
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import delay, register
from hw.lib.streams import Work, flow
from hw.pe.array import Array
from hw.pe.results import Results, result_port
from hw.pe.weights import WeightMemory
from hw.spec import latency
from hw.spec.config import RESULT_ENTRIES, Config
from hw.spec.descriptors import BUFFER_BITS, Conv
from hw.spec.winograd import Algorithm, matrices_for
from hw.winograd.output import sum_order


class Multiply(wiring.Component):
    """Feeds patches and weights to the array, and accumulates its results.

    For each bundle, output block and position, every lane computes

        sums = sum(patch[d, position] @ weights[block, d, position] for d in range(depth))

    Each term is one step, and in a product a sum of its own. A sum can be read from the result
    ring `latency.OPERAND_FETCH + Array.latency + 1` cycles after its last step. Throughput is one
    step in each cycle that has a gathered bundle and room in the result ring.

    Members:
        jobs: `Conv` descriptors. Each is taken after its last step.
        weights: Writes to the weight memory.
        patches: Writes to the patch rings.
        gathered: Pulses when the patches of one more bundle are in the rings.
        freed: How many entries of the patch rings were finished with in this cycle.
        results: The read port of the result ring.
        busy: The array takes a step in this cycle.
        blocked: The result ring is full.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Conv)),
                "weights": In(flow(layouts.weight_write(config))),
                "patches": In(flow(layouts.patch_write(config))),
                "gathered": In(1),
                "freed": Out(BUFFER_BITS + 1),
                "results": In(result_port(config, width=config.sums_per_entry)),
                "busy": Out(1),
                "blocked": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job = self._config, self.jobs.payload
        work = Work(m, self.jobs, warm_up=latency.MULTIPLY_WARM_UP)
        positions = register(m, layouts.per_algorithm(job.algorithm, lambda a: a.positions))
        terms = register(m, job.depth + 1)
        products = hdl.Array(_times_constant(terms, each.positions) for each in Algorithm)
        steps = register(m, products[job.algorithm][: BUFFER_BITS + 1])

        depth = Loop(m, job.depth, self.busy)
        position = Loop(m, final_position(m, job), depth.done)
        block = Loop(m, job.output_blocks, position.done)
        bundle = Loop(m, job.bundles, block.done)
        work.until(bundle.done)
        used = Mux(job.channelwise, position.done, block.done)

        waiting = tally(m, config.buffers.patch_steps.bit_length(), up=self.gathered, down=used)
        ends_sum = depth.last | job.product
        # Under Winograd, every other sum shares its entry of the result ring with the next.
        shared = ~position.last & ~position.index[0] & bool(config.winograd)
        fills_entry = self.busy & ends_sum & ~shared
        claimed = tally(m, RESULT_ENTRIES.bit_length(), up=fills_entry, down=self.results.release)
        m.d.comb += [
            self.blocked.eq(claimed[-1]),
            self.busy.eq(work.active & waiting.any() & ~self.blocked),
        ]
        m.d.sync += [self.jobs.ready.eq(bundle.done), self.freed.eq(Mux(used, steps, 0))]

        bundle_start = Signal(range(config.buffers.patch_steps))
        with m.If(used):
            m.d.sync += bundle_start.eq(bundle_start + steps)
        step = register(m, depth.offset(positions, BUFFER_BITS) + self._position(m, position.index))
        block_start = register(m, job.weight_address + block.offset(steps, BUFFER_BITS))
        array = self._feed_array(
            m, register(m, bundle_start) + step, register(m, block_start + step)
        )

        m.submodules.results = results = Results(config, width=config.sums_per_entry)
        wiring.connect(m, wiring.flipped(self.results), results.port)
        # These go one cycle ahead of the sums.
        lag = latency.OPERAND_FETCH + array.latency - 1
        m.d.comb += [
            results.valid.eq(delay(m, self.busy, lag)),
            results.last.eq(delay(m, ends_sum, lag)),
            results.shared.eq(delay(m, shared, lag)),
        ]
        _join(m, [*array.sums, array.excess], [*results.sums, results.excess])
        return m

    def _position(self, m: Module, index: Value) -> Value:
        """Returns the position of an item's sum at `index`, as the output transform wants them."""
        position = Signal.like(index)
        for algorithm in matrices_for(self._config.winograd, "output"):
            with m.If(self.jobs.payload.algorithm == algorithm):
                m.d.comb += position.eq(hdl.Array(sum_order(algorithm))[index])
        return position

    def _feed_array(self, m: Module, patch_address: Value, weight_address: Value) -> Array:
        config = self._config
        m.submodules.array = array = Array(config)
        m.submodules.weights = memory = WeightMemory(config, array)
        wiring.connect(m, wiring.flipped(self.weights), memory.writes)
        m.d.comb += memory.address.eq(weight_address)
        _join(m, memory.weights, array.weights)

        m.submodules.patches = rings = PatchRings(config)
        wiring.connect(m, wiring.flipped(self.patches), rings.writes)
        m.d.comb += rings.address.eq(patch_address)
        _join(m, rings.steps, array.inputs)
        return array


def _times_constant(value: Value, factor: int) -> Value:
    """Multiplies by shifts and additions, as no DSP is free."""
    places = (place for place in range(factor.bit_length()) if factor >> place & 1)
    return Value.cast(sum(value.shift_left(place) for place in places))


def _join(m: Module, sources: Sequence[Sequence[Value]], sinks: Sequence[Sequence[Value]]) -> None:
    for source_row, sink_row in zip(sources, sinks, strict=True):
        m.d.comb += [sink.eq(source) for source, sink in zip(source_row, sink_row, strict=True)]
