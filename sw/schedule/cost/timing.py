"""How long one engine takes over a descriptor."""

from collections import Counter, deque
from functools import cache
from math import inf
from typing import NamedTuple

from hw.spec import latency
from hw.spec.boards import Ddr
from hw.spec.config import RESULT_ENTRIES, Config
from hw.spec.depthwise import ROW_TAPS
from hw.spec.descriptors import TABLE_WORDS, Conv, Kind, Store, Weights
from hw.spec.winograd import Algorithm, Role
from sw.layers.windows import ceil_div
from sw.schedule.cost.ports import ReadPorts

#: About how long a descriptor waits for the one that makes its input to leave the pipeline.
DEPENDENCY_CYCLES = 120


def _stage_latency(fixed: int, role: Role, *fitted: int) -> dict[Algorithm, int]:
    """Adds up a stage's latency under each algorithm.

    `fixed` is its pipeline without the transform. `fitted` is what simulation shows beyond that
    for each algorithm: the handshakes between descriptors, and the rest of the last tile.
    """
    return {
        algorithm: fixed + latency.tile_transform(role, algorithm) + rest
        for algorithm, rest in zip(Algorithm, fitted, strict=True)
    }


_GATHER_LATENCY = _stage_latency(latency.READ_REQUEST + latency.SCRATCHPAD_READ, "input", 7, 16, 34)
_DRAIN_LATENCY = _stage_latency(1 + latency.RESULT_READ + latency.OUTPUT_STAGE, "output", 3, 8, 20)
_WEIGHT_LATENCY = _stage_latency(latency.WEIGHT_WRITE, "weight", 5, 13, 35)
#: The cycles that the array stands still between two descriptors.
_MULTIPLY_GAP = 1 + latency.MULTIPLY_WARM_UP
#: From a step to its sums in the result ring. The model takes the PYNQ-Z2's array for every core;
#: the others differ by at most a few cycles in each descriptor.
_ARRAY_LATENCY = _MULTIPLY_GAP + latency.OPERAND_FETCH + latency.cascade(8, array_ratio=2) + 1
#: The cycles that the depthwise engine takes between one descriptor's reads and the next one's,
#: and between their outputs; and from a descriptor's last read to its end.
DEPTHWISE_READ_GAP, DEPTHWISE_OUTPUT_GAP, DEPTHWISE_LATENCY = 18, 30, 52


class ConvShape(NamedTuple):
    """All that the time of a `Conv` descriptor depends on."""

    algorithm: Algorithm
    items: int
    blocks: int
    steps: int
    output_cycles: int  #: Cycles of the output stage for each sum.
    channelwise: bool
    kind: Kind = Kind.CONV
    passes: float = 1  #: The scratchpad's cycles for each read, on average.

    @classmethod
    def of(cls, config: Config, conv: Conv) -> "ConvShape":
        array, algorithm = config.array, Algorithm(conv.algorithm)
        lanes = array.lanes if conv.kind == Kind.CONV else array.depthwise_lanes
        ports, banks = _ports(config, conv.kind), array.banks
        row_step = conv.input_row_stride * algorithm.tile
        passes = _passes(ports, banks, conv.columns, conv.stride_x % banks, row_step % banks)
        return cls(
            algorithm, (conv.bundles - 1) * lanes + conv.last_lanes, conv.output_blocks,
            conv.depth * algorithm.positions, 2 if conv.wide or conv.product else 1,
            bool(conv.channelwise), conv.kind, passes,
        )  # fmt: skip


def ddr_cycles(size: int, ddr: Ddr, core_mhz: float) -> int:
    """Returns the cycles that `size` bytes take with all of DDR's bandwidth."""
    return round(size * core_mhz / ddr.bytes_per_us)


def weight_load_cycles(config: Config, load: Weights) -> int:
    """Returns the cycles of a load, which DDR, the words read or the rows written may bound."""
    algorithm, size = Algorithm(load.algorithm), 2 * load.length
    on_the_bus = ddr_cycles(size, config.ddr, config.clocks.core_mhz)
    each = ROW_TAPS if load.depthwise else 1 if load.diagonal else config.array.channels
    rows = load.matrices * algorithm.positions * each
    if load.activation_table:
        rows = load.tables * TABLE_WORDS
    return max(on_the_bus, size // config.word_bytes, rows) + _WEIGHT_LATENCY[algorithm]


def prefetched_table_cycles(config: Config, load: Weights) -> int:
    """Returns the cycles of a table's load once it has waited, and lies in the readers' buffers."""
    words = load.tables * TABLE_WORDS
    return max(load.length // config.beat_bytes, words) + _WEIGHT_LATENCY[Algorithm.DIRECT]


def conv_cycles(config: Config, shape: ConvShape) -> int:
    """Returns the cycles of one descriptor among many, which are those of its slowest stage."""
    gather, multiply, drain = stage_cycles(config, shape)
    if shape.kind == Kind.DEPTHWISE:
        return max(gather + DEPTHWISE_READ_GAP, drain + DEPTHWISE_OUTPUT_GAP)
    algorithm = shape.algorithm
    return max(gather + _GATHER_LATENCY[algorithm], multiply, drain + _DRAIN_LATENCY[algorithm])


def read_cycles(config: Config, shape: ConvShape) -> int:
    """Returns the cycles in which a descriptor has the scratchpad's read ports."""
    ports = _ports(config, shape.kind)
    lanes = config.array.lanes if shape.kind == Kind.CONV else ports
    bundles, rest = divmod(shape.items, lanes)
    turns = bundles * ceil_div(lanes, ports) + ceil_div(rest, ports)
    return round(turns * shape.steps * shape.passes * (shape.blocks if shape.channelwise else 1))


def stage_cycles(config: Config, shape: ConvShape) -> tuple[int, int, int]:
    """Returns the cycles that the gather, multiply and drain stages would each take alone."""
    algorithm, items, blocks, steps, output_cycles, channelwise, kind, _ = shape
    patches = blocks if channelwise else 1
    gather = max(read_cycles(config, shape), patches * items)
    drain = items * blocks * algorithm.entries * output_cycles
    if kind == Kind.DEPTHWISE:  # It multiplies each word as it arrives.
        return gather, gather, drain
    bundles = ceil_div(items, config.array.lanes)
    multiply = bundles * blocks * steps
    # What the patch ring cannot hold of the next bundle is gathered while the array waits.
    if late := max(2 * steps - config.buffers.patch_steps, 0):
        multiply += max(gather - bundles * patches * (steps - late), 0)
        multiply += (bundles * patches - 1) * _GATHER_LATENCY[algorithm]
    return gather, multiply + _MULTIPLY_GAP, drain


def _ports(config: Config, kind: Kind) -> int:
    """Returns how many items are read at once."""
    return config.array.depthwise_lanes if kind == Kind.DEPTHWISE else config.array.gather_ports


@cache
def _passes(ports: int, banks: int, columns: int, column_stride: int, row_stride: int) -> float:
    """Returns the mean cycles of a read. Items whose words share a bank take one each."""

    def cycles(first: int) -> int:
        places = (divmod(first + port, columns) for port in range(ports))
        return max(
            Counter((y * row_stride + x * column_stride) % banks for y, x in places).values()
        )

    # The pattern repeats after `ports` rows. All the reads that stay within a row are alike.
    ends = range(columns, ports * columns, columns)
    across_rows = {end - end % ports for end in ends if end % ports}
    return (sum(map(cycles, across_rows)) + (columns - len(across_rows)) * cycles(0)) / columns


class ConvPipeline:
    """Follows consecutive descriptors through the gather, multiply and drain stages."""

    def __init__(self, config: Config, ports: ReadPorts) -> None:
        self._config, self._ports = config, ports
        self._gathered = self._multiplied = self._drained = 0
        self._store_reads = self._stores_end = 0

    def lend_port(self, start: int, store: Store, cycles: int) -> None:
        """Records a store, whose reads go before those of the gather stage."""
        reads = store.rows * ceil_div(store.words, self._config.array.read_ports)
        self._store_reads += reads
        self._stores_end = max(self._stores_end, start) + cycles
        self._ports.reserve(self._stores_end - cycles, self._stores_end, reads)

    def run(self, conv: Conv, ready: int) -> int:
        """Returns the cycle at which `conv` ends, if its dependencies are met at cycle `ready`."""
        config, shape = self._config, ConvShape.of(self._config, conv)
        algorithm, blocks, steps = shape.algorithm, shape.blocks, shape.steps
        gather, multiply, drain = stage_cycles(config, shape)
        patches, ring = (
            conv.bundles * (blocks if conv.channelwise else 1),
            config.buffers.patch_steps,
        )

        turns = ceil_div(config.array.lanes, _ports(config, conv.kind))
        start = max(ready, self._gathered) + _GATHER_LATENCY[algorithm]
        read_bytes = config.word_bytes * config.array.read_ports
        storing = max(self._stores_end - start, 0) * config.beat_bytes // read_bytes
        stolen = min(self._store_reads, storing, gather)
        self._store_reads = min(self._store_reads, storing) - stolen
        reads = read_cycles(config, shape)
        gather = max(gather, reads + stolen)
        # Each stage can be ahead of the next only by what the ring between them holds.
        ahead = gather * min(ring, patches * steps) // (patches * steps)
        gathered = max(start + gather, self._multiplied + gather - ahead)

        first_step = max(start + min(gather, turns * steps), self._multiplied)
        last_step = max(first_step + multiply, gathered + conv.bundles * blocks * steps // patches)
        first_read = max(first_step + conv.depth + _ARRAY_LATENCY, self._drained)
        last_lanes = (conv.last_lanes - 1) * algorithm.entries * shape.output_cycles
        last_read = max(first_read + drain, last_step + _ARRAY_LATENCY + last_lanes)

        entries = conv.bundles * blocks * algorithm.entries * (2 if conv.product else 1)
        self._multiplied = max(last_step, last_read - drain * RESULT_ENTRIES // entries)
        lead = (self._multiplied - first_step) * (ring // steps) // patches
        self._gathered = max(gathered, self._multiplied - lead)
        self._ports.reserve(start, self._gathered, reads)
        self._drained = last_read + _DRAIN_LATENCY[algorithm]
        return self._drained


class DepthwisePipeline:
    """Follows consecutive descriptors through the depthwise engine, which reads last of all."""

    def __init__(self, config: Config, ports: ReadPorts) -> None:
        self._config, self._ports = config, ports
        self._waiting: deque[tuple[ConvShape, int]] = deque()
        self._read = self._ended = 0

    def add(self, descriptor: Conv, ready: int) -> None:
        self._waiting.append((ConvShape.of(self._config, descriptor), ready))

    def next_end(self) -> float:
        """Returns when the oldest descriptor will end, unless more reads are reserved before."""
        return self._times()[1] if self._waiting else inf

    def finish_one(self) -> int:
        self._read, self._ended = self._times()
        self._waiting.popleft()
        self._ports.forget(self._read)
        return self._ended

    def _times(self) -> tuple[int, int]:
        """Returns the oldest descriptor's last read, and its end."""
        shape, ready = self._waiting[0]
        gather, _, drain = stage_cycles(self._config, shape)
        start = max(ready, self._read + DEPTHWISE_READ_GAP)
        read = self._ports.serve(start, read_cycles(self._config, shape), max(gather, drain))
        ended = max(read + DEPTHWISE_LATENCY, self._ended + DEPTHWISE_OUTPUT_GAP + drain)
        return max(read, ended - DEPTHWISE_LATENCY - DEPTHWISE_OUTPUT_GAP), ended
