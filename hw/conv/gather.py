"""The first stage of a convolution: from the scratchpad to the patch memories."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import final_position, item_loops
from hw.conv.items import final_patch
from hw.conv.patches import PatchReader
from hw.lib.loops import Loop
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Work, flow
from hw.spec.config import Config
from hw.spec.descriptors import BUFFER_BITS, Conv
from hw.winograd.tile import InputTransform


class Gather(wiring.Component):
    """Reads each item's patch, transforms it, and appends it to its lane's patch ring.

    One reading serves every output block, so the array seldom needs the scratchpad in every cycle.

    A word reaches the transform `latency.READ_REQUEST + latency.SCRATCHPAD_READ` cycles after it is
    chosen, if the scratchpad is free. Throughput is one word through each read port in each cycle.

    Members:
        jobs: `Conv` descriptors. Each is taken when its last patch is in the ring.
        reads: A port of the scratchpad.
        patches: Writes to the patch rings, which are in the multiply stage.
        gathered: Pulses when the patches of a whole bundle are in the rings.
        freed: How many ring entries the multiply stage finished with in this cycle. These are
            credits, which keep the rings from overflowing.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Conv)),
                "reads": Out(layouts.read_port(config)),
                "patches": Out(flow(layouts.patch_write(config))),
                "gathered": Out(1),
                "freed": In(BUFFER_BITS + 1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        add_with_own_reset(m, reader=(reader := PatchReader(self._config)))
        wiring.connect(m, reader.requests, wiring.flipped(self.reads.requests))
        claimed = Signal(range(self._config.buffers.patch_steps + 1))
        kept = claimed - self.freed
        m.d.sync += claimed.eq(Mux(reader.claims, kept + 1, kept))
        m.d.comb += [
            reader.job.eq(self.jobs.payload),
            reader.begins.eq(Work(m, self.jobs).begins),
            reader.room.eq(~claimed[-1]),
        ]
        self._transform(m)
        self._append(m)
        return m

    def _transform(self, m: Module) -> None:
        config, words, steps = self._config, self.reads.words, self.patches.payload.data
        ports = config.array.gather_ports
        m.submodules.transform = transform = InputTransform(config)
        m.d.comb += [
            transform.algorithm.eq(self.jobs.payload.algorithm),
            transform.i.valid.eq(words.valid),
            transform.i.payload.eq(Cat(map(layouts.centred, words.payload[:ports]))),
            self.patches.valid.eq(transform.coming),
        ]
        by_port = data.ArrayLayout(steps[0].shape(), ports)(transform.o.payload.as_value())
        m.d.comb += [step.eq(by_port[lane % ports]) for lane, step in enumerate(steps)]

    def _append(self, m: Module) -> None:
        config, job, patches = self._config, self.jobs.payload, self.patches
        lanes = range(config.array.lanes)

        def turn_of(lane: Value) -> Value:
            turns = Array(Const(each // config.array.gather_ports) for each in lanes)
            return Value.cast(turns[lane])

        position = Loop(m, final_position(m, job), patches.valid)
        depth = Loop(m, job.depth, position.done)
        turn, _, bundle = item_loops(
            m, config, job, depth.done, final_block=final_patch(m, job), turn_of=turn_of
        )
        ring_address = Signal(range(config.buffers.patch_steps))
        bundle_start = Signal.like(ring_address)
        with m.If(patches.valid):
            m.d.sync += ring_address.eq(
                Mux(depth.done & ~turn.last, bundle_start, ring_address + 1)
            )
        with m.If(turn.done):
            m.d.sync += bundle_start.eq(ring_address + 1)
        m.d.comb += [
            patches.payload.address.eq(ring_address),
            patches.payload.lanes.eq(Cat(turn.index == turn_of(Const(lane)) for lane in lanes)),
        ]
        m.d.sync += [self.gathered.eq(turn.done), self.jobs.ready.eq(bundle.done)]
