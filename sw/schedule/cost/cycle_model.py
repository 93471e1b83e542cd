"""The cycle model: when each descriptor of a table runs on the core, with the board's DDR."""

from collections import deque
from collections.abc import Sequence

from hw.spec.config import Config
from hw.spec.descriptors import (
    QUEUE_DEPTH,
    WAIT_FIELDS,
    Conv,
    Depthwise,
    Descriptor,
    Kind,
    Store,
    Transfer,
    Weights,
)
from sw.schedule.cost.ddr import Flow, SharedDdr
from sw.schedule.cost.durations import beats, duration
from sw.schedule.cost.ports import ReadPorts
from sw.schedule.cost.timing import (
    ConvPipeline,
    DepthwisePipeline,
    prefetched_table_cycles,
    weight_load_cycles,
)

# These are cycles of the control logic, fitted to simulation of the Verilog.
#: What the AXI master adds to DDR's own latency.
_REQUEST_LATENCY = 12
#: From the end of a descriptor to the start of one that waited for it.
_INTERLOCK_LATENCY = 4
#: To fetch and queue one descriptor.
_FETCH_CYCLES = 16
#: From the end of the last descriptor to the interrupt.
_END_CYCLES = 16


def spans(config: Config, descriptors: Sequence[Descriptor]) -> list[tuple[int, int]]:
    """Returns, for each descriptor, the cycles at which its engine starts and finishes it."""
    return _Core(config, descriptors).run()


def finish_times(config: Config, descriptors: Sequence[Descriptor]) -> list[int]:
    return [stop for _, stop in spans(config, descriptors)]


def run_cycles(times: Sequence[int]) -> int:
    """Returns a run's cycles from the start write to the interrupt, given `finish_times`."""
    return max(times, default=0) + _END_CYCLES


class _Core:
    """An event simulation of the dispatcher and the engines.

    A `Conv` descriptor's end is known as soon as it starts. A transfer shares DDR with others, and
    a `Depthwise` descriptor the read ports, so their ends are known only when time reaches them.
    """

    def __init__(self, config: Config, descriptors: Sequence[Descriptor]) -> None:
        self._config, self._descriptors = config, descriptors
        self._ddr, ports = SharedDdr(config), ReadPorts()
        self._pipeline = ConvPipeline(config, ports)
        self._depthwise = DepthwisePipeline(config, ports)
        first_beat = round(config.ddr.latency_ns * config.clocks.core_mhz / 1000)
        self._latency = first_beat + _REQUEST_LATENCY
        #: The cycle at which each descriptor so far reached its engine's queue.
        self._dispatched: list[int] = []
        self._waiting: dict[Kind, deque[int]] = {kind: deque() for kind in Kind}
        #: For each `Weights` in flight: when it may write the core's memories, and for how long.
        self._writing: deque[tuple[int, int]] = deque()
        #: By engine, and by the count of its descriptors, as dependencies are.
        self._ready: dict[Kind, list[int]] = {kind: [0] for kind in Kind}
        self._finished: dict[Kind, list[int]] = {kind: [0] for kind in Kind}

    def run(self) -> list[tuple[int, int]]:
        while sum(map(len, self._finished.values())) < len(self._descriptors) + len(Kind):
            self._dispatch()
            if not self._issue():
                transfer = self._ddr.finish_one(until=self._depthwise.next_end())
                kind, cycle = transfer or (Kind.DEPTHWISE, self._depthwise.finish_one())
                if kind == Kind.WEIGHTS:
                    ready, cycles = self._writing.popleft()
                    cycle = max(cycle, max(ready, self._finished[kind][-1]) + cycles)
                self._finished[kind].append(cycle)
        by_engine = {
            kind: zip(map(max, self._ready[kind][1:], done), done[1:], strict=True)
            for kind, done in self._finished.items()
        }
        return [next(by_engine[descriptor.kind]) for descriptor in self._descriptors]

    def _dispatch(self) -> None:
        """Queues descriptors in order, until one finds its engine's queue full."""
        while len(self._dispatched) < len(self._descriptors):
            kind = self._descriptors[len(self._dispatched)].kind
            makes_room = max(len(self._ready[kind]) + len(self._waiting[kind]) - 1 - QUEUE_DEPTH, 0)
            if makes_room >= len(self._finished[kind]):
                return
            before = self._dispatched[-1] if self._dispatched else self._latency
            self._waiting[kind].append(len(self._dispatched))
            self._dispatched.append(max(before + _FETCH_CYCLES, self._finished[kind][makes_room]))

    def _issue(self) -> bool:
        """Starts the first descriptor whose dependencies all have known ends, if there is one."""
        for index in sorted(queue[0] for queue in self._waiting.values() if queue):
            descriptor, dispatched = self._descriptors[index], self._dispatched[index]
            awaited = [(self._finished[k], getattr(descriptor, f)) for k, f in WAIT_FIELDS.items()]
            if all(count < len(done) for done, count in awaited):
                ready = (
                    max(dispatched, *(done[count] for done, count in awaited)) + _INTERLOCK_LATENCY
                )
                self._waiting[descriptor.kind].popleft()
                self._ready[descriptor.kind].append(ready)
                self._start(descriptor, dispatched, ready)
                return True
        return False

    def _start(self, descriptor: Descriptor, dispatched: int, ready: int) -> None:
        config = self._config
        if isinstance(descriptor, Depthwise):
            self._depthwise.add(descriptor, ready)
        elif isinstance(descriptor, Conv):
            self._finished[Kind.CONV].append(self._pipeline.run(descriptor, ready))
        elif isinstance(descriptor, Weights):
            # Weights are fetched ahead of their dependencies.
            size, earliest = 2 * descriptor.length, dispatched + self._latency
            cycles = writing = weight_load_cycles(config, descriptor)
            if descriptor.activation_table and descriptor.tables == 1:
                # The whole of it fits the readers' buffers.
                writing = prefetched_table_cycles(config, descriptor)
            else:
                earliest = max(earliest, ready)
            self._writing.append((ready, writing))
            self._ddr.add(Kind.WEIGHTS, Flow(earliest, size, size / cycles))
        elif isinstance(descriptor, Transfer):
            cycles = duration(config, descriptor)
            size = beats(config, descriptor) * config.beat_bytes
            if isinstance(descriptor, Store):
                self._pipeline.lend_port(ready, descriptor, cycles)
                self._ddr.add(Kind.STORE, Flow(ready, size, size / cycles, pause=self._latency))
            else:
                self._ddr.add(Kind.LOAD, Flow(ready + self._latency, size, size / cycles))
