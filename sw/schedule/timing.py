"""The cycle model: how long descriptors take on the core, with the board's DDR."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.descriptors import (
    DESCRIPTOR_BYTES,
    QUEUE_DEPTH,
    RESULT_DEPTH,
    WAIT_FIELDS,
    Conv,
    Descriptor,
    Kind,
    Load,
    Transfer,
    Weights,
)
from hw.spec.winograd import Algorithm
from sw.schedule.geometry import ceil_div

#: What a stage loses, about, by waiting for the one before it to leave the pipeline.
DEPENDENCY_CYCLES = 120

_ARRAY_LATENCY = 16
_GATHER_LATENCY = {Algorithm.DIRECT: 17, Algorithm.WINOGRAD2: 43, Algorithm.WINOGRAD4: 65}
_DRAIN_LATENCY = {Algorithm.DIRECT: 31, Algorithm.WINOGRAD2: 53, Algorithm.WINOGRAD4: 69}
_FILL_LATENCY = {Algorithm.DIRECT: 8, Algorithm.WINOGRAD2: 32, Algorithm.WINOGRAD4: 56}
_REQUEST_LATENCY = 12
_INTERLOCK_LATENCY = 4
_FETCH_CYCLES = 16
_END_CYCLES = 16
#: Cycles over which bandwidth is shared out.
_SLICE = 128


class ConvShape(NamedTuple):
    algorithm: Algorithm
    items: int
    blocks: int
    steps: int
    passes: int  #: Cycles of the output stage for each sum.
    channelwise: bool


def ddr_cycles(config: Config, size: int) -> int:
    return round(size * config.clocks.core_mhz / config.ddr.bytes_per_us)


def fill_cycles(config: Config, fill: Weights) -> int:
    """The weight loader is bound by DDR, by its input words, or by the rows that it writes."""
    algorithm, size = Algorithm(fill.algorithm), 2 * fill.length
    rows = fill.matrices * algorithm.positions * (1 if fill.diagonal else config.array.channels)
    return max(ddr_cycles(config, size), size // config.word_bytes, rows) + _FILL_LATENCY[algorithm]


def conv_cycles(config: Config, shape: ConvShape) -> int:
    """One descriptor in a stream of them: as long as its slowest stage."""
    gather, multiply, drain = _stage_cycles(config, shape)
    algorithm = shape.algorithm
    return max(gather + _GATHER_LATENCY[algorithm], multiply, drain + _DRAIN_LATENCY[algorithm])


def _stage_cycles(config: Config, shape: ConvShape) -> tuple[int, int, int]:
    algorithm, items, blocks, steps, passes, channelwise = shape
    groups, patches = ceil_div(items, config.array.lanes), blocks if channelwise else 1
    gather = patches * max(ceil_div(items, config.array.read_ports) * steps, items)
    multiply = groups * blocks * steps
    # What the patch ring cannot hold of the next group is gathered while the array waits.
    if late := max(2 * steps - config.buffers.patch_steps, 0):
        multiply += gather - groups * patches * (steps - late)
    return gather, multiply + 4, items * blocks * algorithm.positions * passes


def spans(config: Config, descriptors: Sequence[Descriptor]) -> list[tuple[int, int]]:
    """The cycles at which each descriptor has its engine to itself, and at which it is done."""
    core = _Core(config)
    return [core.run(descriptor) for descriptor in descriptors]


def finish_times(config: Config, descriptors: Sequence[Descriptor]) -> list[int]:
    return [stop for _, stop in spans(config, descriptors)]


def run_cycles(times: Sequence[int]) -> int:
    """From the start write to the interrupt."""
    return max(times, default=0) + _END_CYCLES


class _Shared:
    """Bytes that several users share out, slice by slice."""

    def __init__(self, bytes_per_cycle: float) -> None:
        self._capacity = _SLICE * bytes_per_cycle
        self.used: defaultdict[int, float] = defaultdict(float)

    def left(self, index: int) -> float:
        return self._capacity - self.used[index]


class _Core:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._latency = (
            round(config.ddr.latency_ns * config.clocks.core_mhz / 1000) + _REQUEST_LATENCY
        )
        self._dealt = self._latency
        self._finished = {kind: [0] for kind in Kind}
        self._gathered = self._multiplied = self._stored_words = 0
        self._ddr = _Shared(config.ddr.bytes_per_us / config.clocks.core_mhz)
        self._data_port = _Shared(config.ddr.port_bytes_per_cycle)

    def run(self, descriptor: Descriptor) -> tuple[int, int]:
        config, finished = self._config, self._finished[descriptor.kind]
        self._dealt = max(self._dealt + _FETCH_CYCLES, finished[-QUEUE_DEPTH - 1 :][0])
        self._ddr.used[self._dealt // _SLICE] += DESCRIPTOR_BYTES
        waits = (self._finished[k][getattr(descriptor, name)] for k, name in WAIT_FIELDS.items())
        ready = max(self._dealt, *waits) + _INTERLOCK_LATENCY

        if isinstance(descriptor, Conv):
            done = self._convolve(descriptor, ready, finished[-1])
        elif isinstance(descriptor, Weights):
            start = max(ready, self._dealt + self._latency, finished[-1])
            done = self._move(
                start, 2 * descriptor.length, fill_cycles(config, descriptor), self._ddr
            )
        elif isinstance(descriptor, Transfer):
            beats = descriptor.rows * ceil_div(descriptor.length, config.beat_bytes)
            cycles = max(beats, descriptor.rows * (descriptor.words + 3))
            if isinstance(descriptor, Load):
                start = max(ready + self._latency, finished[-1])
            else:
                start = max(ready, finished[-1]) + self._latency
                self._stored_words += descriptor.rows * descriptor.words
            done = self._move(start, beats * config.beat_bytes, cycles, self._ddr, self._data_port)
        finished.append(done)
        return max(ready, finished[-2]), done

    def _move(self, start: int, size: int, cycles: int, *paths: _Shared) -> int:
        """Takes what is left of each path in each slice of time, up to the engine's own rate."""
        rate, left, now = size / cycles, float(size), start
        while True:
            index, into = divmod(now, _SLICE)
            share = max(min(rate * (_SLICE - into), *(path.left(index) for path in paths)), 0)
            for path in paths:
                path.used[index] += min(share, left)
            if share >= left:
                return now + round((_SLICE - into) * left / share)
            left, now = left - share, now + _SLICE - into

    def _convolve(self, conv: Conv, ready: int, drained: int) -> int:
        config, algorithm = self._config, Algorithm(conv.algorithm)
        lanes, blocks, ring = config.array.lanes, conv.output_blocks, config.buffers.patch_steps
        items = (conv.groups - 1) * lanes + conv.last_lanes
        passes = 2 if conv.wide or conv.average or conv.product else 1
        shape = ConvShape(algorithm, items, blocks, conv.steps, passes, bool(conv.channelwise))
        gather, multiply, drain = _stage_cycles(config, shape)
        patches = conv.groups * (blocks if conv.channelwise else 1)

        turns = lanes // config.array.read_ports
        start = max(ready, self._gathered) + _GATHER_LATENCY[algorithm]
        # A store that is still under way takes the scratchpad's read port for each of its words.
        storing = (
            max(self._finished[Kind.STORE][-1] - start, 0) * config.beat_bytes // config.word_bytes
        )
        stolen = min(self._stored_words, storing, gather)
        self._stored_words = min(self._stored_words, storing) - stolen
        # Each stage can be ahead of the next only by what the ring between them holds.
        gathered = max(start + gather + stolen, self._multiplied + gather - ring * turns)

        first_step = max(start + min(gather, turns * conv.steps), self._multiplied)
        last_step = max(
            first_step + multiply, gathered + conv.groups * blocks * conv.steps // patches
        )
        first_read = max(first_step + conv.depth + _ARRAY_LATENCY, drained)
        last_lanes = (conv.last_lanes - 1) * conv.positions * passes
        last_read = max(first_read + drain, last_step + _ARRAY_LATENCY + last_lanes)

        sums = conv.groups * blocks * conv.positions
        self._multiplied = max(last_step, last_read - drain * RESULT_DEPTH // sums)
        lead = (self._multiplied - first_step) * (ring // conv.steps) // patches
        self._gathered = max(gathered, self._multiplied - lead)
        return last_read + _DRAIN_LATENCY[algorithm]
