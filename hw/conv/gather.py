"""The first stage of a convolution: from the scratchpad to the patch memories."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import final_position, item_loops
from hw.conv.items import final_patch
from hw.conv.patches import PatchReader
from hw.lib.loops import Loop
from hw.lib.pipeline import register, select
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Work, flow
from hw.spec.config import Config
from hw.spec.descriptors import BUFFER_BITS, Conv
from hw.spec.winograd import Algorithm
from hw.winograd.tile import InputTransform


class Gather(wiring.Component):
    """Reads each item's patch, transforms it, and appends it to its lane's patch ring.

    One reading serves every output block, so the array seldom needs the scratchpad in every cycle.

    A word reaches the transform `latency.READ_REQUEST + latency.SCRATCHPAD_READ` cycles after it is
    chosen, if the scratchpad is free. Throughput is one word through each read port in each cycle.
    There is one input transform, so Winograd uses only the first port.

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
        config, job, words = self._config, self.jobs.payload, self.reads.words
        m.submodules.transform = transform = InputTransform(config)
        m.d.comb += [
            transform.algorithm.eq(job.algorithm),
            transform.i.valid.eq(words.valid),
            transform.i.payload.eq(layouts.centred(words.payload[0])),
            self.patches.valid.eq(transform.o.valid),
        ]
        steps = [transform.o.payload]
        for word in words.payload[1 : config.array.gather_ports]:
            plain = register(m, layouts.centred(word))
            step = Signal.like(steps[0])
            m.d.comb += [wide.eq(narrow) for wide, narrow in zip(step, plain, strict=True)]
            if config.winograd:
                step = select(m, job.algorithm != Algorithm.DIRECT, step, steps[0])
            steps.append(step)
        for lane, step in enumerate(self.patches.payload.data):
            m.d.comb += step.eq(steps[lane % len(steps)])

    def _append(self, m: Module) -> None:
        config, job, patches = self._config, self.jobs.payload, self.patches
        direct, lanes = register(m, job.algorithm == Algorithm.DIRECT), range(config.array.lanes)

        def turn_of(lane: Value) -> Value:
            together = Array(Const(each // config.array.gather_ports) for each in lanes)
            return Mux(direct, together[lane], lane)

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
