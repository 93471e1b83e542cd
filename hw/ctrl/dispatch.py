"""Hands each descriptor of the table to its engine."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.ctrl.interlock import Interlock
from hw.lib.loops import tally
from hw.lib.pipeline import register
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Queue, Widen, fires
from hw.spec.config import Config
from hw.spec.descriptors import (
    DESCRIPTOR_BYTES,
    DESCRIPTOR_TYPES,
    KIND_BITS,
    QUEUE_DEPTH,
    SEQUENCE_BITS,
    Kind,
    bit_fields,
)
from hw.spec.winograd import Algorithm

#: The stages of each engine. Each gets a copy of every descriptor of that engine, and a
#: descriptor has finished when the last stage takes it from its queue.
STAGES = {
    Kind.WEIGHTS: ("even_requests", "odd_requests", "weight_data"),
    Kind.LOAD: ("load_requests", "load_data"),
    Kind.CONV: ("gather", "multiply", "drain"),
    Kind.STORE: ("store",),
    Kind.DEPTHWISE: ("depthwise_multiply", "depthwise_output"),
}
#: The stage that waits for a descriptor's dependencies. Constants may be fetched ahead of them.
_GATED = ("weight_data", "load_requests", "gather", "store", "depthwise_multiply")


def built_kinds(config: Config) -> list[Kind]:
    """Returns the engines that the core has."""
    return [kind for kind in Kind if kind != Kind.DEPTHWISE or config.array.depthwise_lanes]


def _unused_fields(config: Config, kind: Kind) -> set[str]:
    """Returns the fields that an engine has no logic for. It reads them as zero, to save more."""
    unused = {"algorithm", "wide"} if kind == Kind.DEPTHWISE else set()
    if not config.winograd:
        unused |= {"algorithm"}
    if not config.array.depthwise_lanes:
        unused |= {"depthwise", "after_depthwise"}
    if config.buffers.table_blocks == 1:
        unused |= {"table_address", "tables"}
    return unused & bit_fields(DESCRIPTOR_TYPES[kind]).keys()


class Dispatcher(wiring.Component):
    """Decodes descriptors, queues each for its engine's stages, and counts those that finish.

    Each stage has a queue of `QUEUE_DEPTH` descriptors, so fetching runs well ahead of the work. A
    descriptor is queued three cycles after its last beat, and the next one's beats come after that.

    Members:
        i: The table's beats from DDR.
        length: How many descriptors the table has.
        dispatched: How many have been queued.
        progress: How many each engine has finished.
        pending: Which engines have unfinished descriptors.
        held: Which engines' next descriptor waits for a dependency.
        conv_awaits: Which engines the next `Conv` descriptor waits for.
        illegal: The next descriptor needs an engine or algorithm that is not built. Dispatching
            stops there.
        finished: Every descriptor is done.
        even_requests, odd_requests, weight_data, load_requests, load_data, gather, multiply, drain,
            store, depthwise_multiply, depthwise_output: The jobs of each stage in `STAGES`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(stream.Signature(config.ports.data_bits)),
                "length": In(SEQUENCE_BITS),
                "dispatched": Out(SEQUENCE_BITS),
                "progress": Out(layouts.PROGRESS),
                "pending": Out(layouts.ENGINES),
                "held": Out(layouts.ENGINES),
                "conv_awaits": Out(layouts.ENGINES),
                "illegal": Out(1),
                "finished": Out(1),
            }
            | {
                stage: Out(layouts.jobs(DESCRIPTOR_TYPES[kind]))
                for kind in built_kinds(config)
                for stage in STAGES[kind]
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.widen = widen = Widen(
            len(self.i.payload), parts=DESCRIPTOR_BYTES // self._config.beat_bytes
        )
        wiring.connect(m, wiring.flipped(self.i), widen.i)
        fetched = widen.o

        # A descriptor is decoded in its first cycle, and dispatched in a later one.
        decoded = Signal()
        kinds = built_kinds(self._config)
        target = register(m, Cat(self._is_legal(fetched.payload, kind) for kind in kinds))
        acceptances = []
        for kind, chosen in zip(kinds, target, strict=True):
            queues, dispatches = self._queues(m, kind), fetched.ready & chosen
            for queue in queues:
                m.d.comb += [queue.valid.eq(dispatches), queue.payload.eq(fetched.payload)]
            acceptances.append(chosen & Cat(queue.ready for queue in queues).all())
            done = register(m, fires(getattr(self, STAGES[kind][-1])))
            unfinished = tally(m, QUEUE_DEPTH.bit_length() + 1, up=dispatches, down=done)
            m.d.comb += self.pending[kind.name].eq(unfinished.any())
            m.d.sync += self.progress[kind.name].eq(self.progress[kind.name] + done)

        m.d.sync += [
            decoded.eq(fetched.valid & ~fetched.ready),
            fetched.ready.eq(decoded & ~fetched.ready & Cat(acceptances).any()),
            self.dispatched.eq(self.dispatched + fetched.ready),
            self.illegal.eq(decoded & ~target.any()),
            self.finished.eq((self.dispatched == self.length) & ~self.pending.as_value().any()),
        ]
        return m

    def _is_legal(self, encoded: Value, kind: Kind) -> Value:
        layout = layouts.descriptor_layout(DESCRIPTOR_TYPES[kind])
        legal = encoded[:KIND_BITS] == kind
        fields, tiles = layout(encoded[: layout.size]), self._config.winograd
        if "algorithm" in dict(layout):
            legal &= fields.algorithm.matches(*(a for a in Algorithm if not a or a.tile in tiles))
        if kind == Kind.WEIGHTS and not self._config.array.depthwise_lanes:
            legal &= ~fields.depthwise
        return legal

    def _queues(self, m: Module, kind: Kind) -> list[stream.Interface]:
        """Builds the queues and the interlock of one engine, and returns the queues' inputs."""
        descriptor_type = DESCRIPTOR_TYPES[kind]
        m.submodules[f"{kind.name.lower()}_interlock"] = interlock = Interlock(descriptor_type)
        inputs = []
        for stage in STAGES[kind]:
            queue = Queue(layouts.descriptor_layout(descriptor_type), depth=QUEUE_DEPTH)
            add_with_own_reset(m, **{f"{stage}_queue": queue})
            inputs.append(queue.i)
            jobs = wiring.flipped(getattr(self, stage))
            if stage in _GATED:
                wiring.connect(m, interlock.o, jobs)
                jobs = interlock.i
            wiring.connect(m, queue.o, jobs)
            for name in sorted(_unused_fields(self._config, kind)):
                m.d.comb += jobs.payload[name].eq(0)

        m.d.comb += [
            interlock.progress.eq(self.progress),
            self.held[kind.name].eq(interlock.i.valid & interlock.awaits.as_value().any()),
        ]
        if kind == Kind.CONV:
            with m.If(interlock.i.valid):
                m.d.comb += self.conv_awaits.eq(interlock.awaits)
        return inputs
