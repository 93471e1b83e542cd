"""The ways to cut one operation into descriptors, and the estimated cost of each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.depthwise import HISTORY_STEPS, ROW_TAPS
from hw.spec.descriptors import (
    PARAMETER_WORDS,
    SCALE_WORDS,
    TABLE_WORDS,
    Conv,
    Kind,
    Weights,
    bit_fields,
)
from hw.spec.tables import PACKED_WORDS
from hw.spec.winograd import KERNEL_SIZE, Algorithm
from sw.layers.windows import ceil_div
from sw.schedule.cost import timing
from sw.schedule.lowering.geometry import cut, cut_evenly
from sw.schedule.lowering.operations import Operation
from sw.schedule.lowering.taps import row_taps, taps_for
from sw.schedule.search.engines import Engine, engines

MOST_BLOCKS = bit_fields(Conv)["output_blocks"].most
_MOST_TAPS = bit_fields(Conv)["kernel_width"].most

#: Rows and columns before pooling, and output blocks.
Extent = tuple[int, int, int]


@dataclass(frozen=True)
class Part:
    """The terms of a sum that one descriptor adds: some input blocks, rows and columns of taps."""

    blocks: range
    rows: range
    columns: range


@dataclass(frozen=True)
class Chunk:
    """Output blocks that share their patches. Sums are suspended from one part to the next."""

    blocks: range
    parts: tuple[Part, ...]


class Cost(NamedTuple):
    """The estimated cost of one operation on one tile."""

    compute: int = 0  #: Cycles with the weights in place.
    streamed: int = 0  #: Cycles if they must be brought in as well.
    loading: int = 0  #: Cycles of that alone.
    weight_bytes: int = 0
    occupancy: float = 0  #: The fraction that its constants take of the fullest memory.
    reads: int = 0  #: Cycles in which it has the scratchpad's read ports.
    descriptors: int = 0
    suspends: bool = False  #: Whether its sums are cut into parts.


class _DescriptorKind(NamedTuple):
    """Descriptors of one shape within a tile, with what does not depend on the tile's pixels."""

    descriptors: int
    blocks: int
    steps: int
    chunk_steps: int  #: The weight memory that their whole chunk takes.
    room: int | None  #: The most items whose sums can be suspended, if they are.
    load_cycles: int
    load_bytes: int
    crowded: bool  #: Whether their biases leave no room for the next chunk's.


class Plan:
    """An operation's engine and algorithm, with chunks of `most_blocks`, parts of `most_steps`."""

    def __init__(
        self,
        operation: Operation,
        config: Config,
        algorithm: Algorithm,
        most_blocks: int,
        most_steps: int,
        *,
        kind: Kind = Kind.CONV,
    ) -> None:
        self.operation, self.config, self.algorithm = operation, config, algorithm
        self.most_blocks, self._most_steps = most_blocks, most_steps
        rows, columns = (taps_for(window, algorithm) for window in operation.windows)
        #: Items that begin each row and give no output.
        self.engine, self.lead = engines(config)[kind], 0
        if kind == Kind.DEPTHWISE:
            columns = row_taps(operation.windows[1])
            self.lead = len(columns.weights[0]) - 1
        self.taps = rows, columns
        #: Estimates the cost of a tile.
        self.cost = cache(self._cost)
        #: Cuts a tile's output blocks into chunks.
        self.chunks = cache(self._chunks)
        self._descriptor_kinds = cache(self._count_descriptors)
        self._load = cache(self._describe_load)
        self._part_steps: dict[int, Counter[int]] = {}

    def _chunks(self, blocks: range) -> list[Chunk]:
        return [
            Chunk(each, self._parts(self.operation.input_blocks(each)))
            for each in cut_evenly(blocks, self.most_blocks)
        ]

    def weight_loads(self, chunk: Chunk) -> list[Weights]:
        """Returns the descriptor that loads each part's constants, without any address."""
        first, last = chunk.parts[0], chunk.parts[-1]
        return [
            self._load(len(chunk.blocks), self.steps(part), first=part == first, last=part == last)
            for part in chunk.parts
        ]

    def table_load(self, blocks: int) -> Weights:
        """Returns the descriptor that loads this many blocks' tables, without any address."""
        packed = self.operation.packs_tables
        words = blocks * (PACKED_WORDS if packed else TABLE_WORDS)
        return Weights(
            length=words * self.config.word_bytes // 2, activation_table=True, packed=packed,
            tables=blocks, depthwise=self.engine.kind == Kind.DEPTHWISE,
        )  # fmt: skip

    def steps(self, part: Part) -> int:
        blocks = self.operation.sources if self.operation.channelwise else part.blocks
        return len(blocks) * len(part.rows) * len(part.columns) * self.algorithm.positions

    def part_steps(self, blocks: int) -> Counter[int]:
        """How many parts have each number of steps, in the deepest chunk of this many blocks."""
        if blocks not in self._part_steps:
            parts = self._parts(range(self.operation.most_input_blocks(blocks)))
            self._part_steps[blocks] = Counter(map(self.steps, parts))
        return self._part_steps[blocks]

    def most_suspended_items(self, blocks: int) -> int:
        """Returns how many items' partial sums the bias memory holds, for a chunk of `blocks`."""
        partial_sums = self.config.buffers.bias_words - self.engine.memories.biases
        return partial_sums // (blocks * self.algorithm.tile**2)

    @cached_property
    def occupancy(self) -> float:
        """`Cost.occupancy` for all of the operation's blocks."""
        return self.cost((1, 1, self.operation.blocks)).occupancy

    def _parts(self, inputs: range) -> tuple[Part, ...]:
        rows, columns = (range(len(each)) for each in self.taps)
        room = self._most_steps // self.algorithm.positions
        width = min(len(columns), _MOST_TAPS, room)
        height = min(len(rows), _MOST_TAPS, room // width)
        channelwise = self.operation.channelwise
        blocks = [inputs] if channelwise else cut_evenly(inputs, room // (height * width))
        spans = blocks, cut(rows, height), cut(columns, width)
        return tuple(Part(*each) for each in product(*spans))

    def _cost(self, extent: Extent) -> Cost:
        if not all(extent):
            return Cost()
        (height, width, all_blocks), algorithm = extent, self.algorithm
        rows, columns = ceil_div(height, algorithm.tile), ceil_div(width, algorithm.tile)
        capacity, columns = self.engine.memories.weights, columns + self.lead
        kinds, occupancy = self._descriptor_kinds(all_blocks)
        compute = loading = exposed = weight_bytes = reads = descriptors = 0
        for count, blocks, steps, chunk_steps, room, load_cycles, load_bytes, crowded in kinds:
            pieces = (
                ceil_div(columns, room) * ceil_div(rows, max(room // columns, 1)) if room else 1
            )
            items = ceil_div(rows * columns, pieces)
            if room and pieces > 1:
                pieces = round(pieces * self._repeated(room // columns))
            shape = timing.ConvShape(
                algorithm, items, blocks, steps,
                self.operation.output_cycles, self.operation.channelwise, self.engine.kind,
            )  # fmt: skip
            cycles = timing.conv_cycles(self.config, shape)
            compute += count * pieces * cycles
            reads += count * pieces * timing.read_cycles(self.config, shape)
            descriptors += count * pieces
            stays = pieces > 1 and chunk_steps <= capacity
            loads = count if stays else count * pieces
            loading, weight_bytes = loading + loads * load_cycles, weight_bytes + loads * load_bytes
            # A load must wait if it needs the room of weights or biases that are in use.
            if crowded or 2 * blocks * steps > capacity:
                exposed += loads * load_cycles
            elif stays and 2 * chunk_steps > capacity:
                # A part's room is free only while the other parts run on one piece.
                exposed += loads * max(
                    load_cycles - cycles * (chunk_steps // (blocks * steps) - 1), 0
                )

        if self.operation.has_channel_tables and self.operation.blocks > 1:
            table_load = self.table_load(1)
            cycles = all_blocks * timing.weight_load_cycles(self.config, table_load)
            loading, weight_bytes = (
                loading + cycles,
                weight_bytes + all_blocks * 2 * table_load.length,
            )
            # DDR stays busy only if a third chunk's tables have room while two are in use.
            chunks_held = self.engine.memories.tables // self.most_blocks
            if chunks_held < 2:
                exposed += cycles
            elif chunks_held < 3:
                loading += cycles // 4

        streamed, suspends = max(compute + exposed, loading), kinds[0].room is not None
        return Cost(
            compute, streamed, loading, weight_bytes, occupancy, reads, descriptors, suspends
        )

    def _repeated(self, item_rows: int) -> float:
        """Returns how often a row is computed, as pieces this tall share pooling's overlap."""
        pool = self.operation.pools[0]
        if self.operation.average or pool.kernel == pool.stride:
            return 1
        windows = max(pool.count_within(item_rows * self.algorithm.tile), 1)
        return len(pool.reach(range(windows))) / (windows * pool.stride)

    def _count_descriptors(self, all_blocks: int) -> tuple[list[_DescriptorKind], float]:
        """Returns the distinct descriptors that compute this many blocks, and their occupancy."""
        config, memories, kinds, weight_steps, entries = self.config, self.engine.memories, [], 0, 0
        sizes = Counter(map(len, cut_evenly(range(all_blocks), self.most_blocks)))
        for blocks, chunks in sizes.items():
            parts = self.part_steps(blocks)
            room = self.most_suspended_items(blocks) if parts.total() > 1 else None
            chunk_steps = blocks * sum(parts.elements())
            for steps, count in parts.items():
                load = self._load(blocks, steps)
                # Biases cannot wrap, so two chunks' are sure to fit only if three would.
                crowded = blocks < all_blocks and 3 * load.biases > memories.biases
                kinds.append(
                    _DescriptorKind(
                        chunks * count, blocks, steps, chunk_steps, room,
                        timing.weight_load_cycles(config, load), 2 * load.length, crowded,
                    )
                )  # fmt: skip
            weight_steps += chunks * chunk_steps
            entries += chunks * (blocks + parts.total() - 1)
        return kinds, max(
            weight_steps / memories.weights,
            entries / memories.scales,
            entries * _biases_per_block(self.operation, self.algorithm) / memories.biases,
            all_blocks / memories.tables if self.operation.has_channel_tables else 0,
        )

    def _describe_load(
        self, blocks: int, steps: int, *, first: bool = True, last: bool = True
    ) -> Weights:
        """Only a sum's first part needs biases, and only its last needs scales.

        A descriptor cannot load none of either, so the other parts load one unused entry.
        """
        config, algorithm = self.config, self.algorithm
        depthwise = self.engine.kind == Kind.DEPTHWISE
        diagonal = self.operation.channelwise and not depthwise
        matrices = blocks * steps // algorithm.positions
        rows = ROW_TAPS if depthwise else 1 if diagonal else config.array.channels
        matrix_words = rows * (KERNEL_SIZE**2 if algorithm else 1)
        # A spare matrix makes sure that both ports bring whole beats.
        matrices += bool(matrices * matrix_words * config.word_bytes % (2 * config.beat_bytes))
        biases = blocks * _biases_per_block(self.operation, algorithm) if first else 1
        scales = blocks if last else 1
        words = scales * SCALE_WORDS + biases * PARAMETER_WORDS + matrices * matrix_words
        return Weights(
            length=words * config.word_bytes // 2, scales=scales, biases=biases,
            diagonal=diagonal, matrices=matrices, algorithm=algorithm, depthwise=depthwise,
        )  # fmt: skip


def plans_for(operation: Operation, config: Config, algorithm: Algorithm) -> Iterator[Plan]:
    """Yields the plans that fit the core's memories, with each size of chunk."""
    buffers = config.buffers
    # A suspended sum must be able to hold a whole pooling window.
    window_items = 1
    for pool in () if operation.average else operation.pools:
        window_items *= ceil_div(pool.kernel, algorithm.tile)
    for blocks in _chunk_sizes(operation, engines(config)[Kind.CONV], algorithm):
        # Using half of the memories lets the next part load while this one is in use.
        for divisor in (2,) if operation.channelwise else (2, 1):
            steps = min(buffers.patch_steps, buffers.weight_steps // blocks) // divisor
            if steps < algorithm.positions * len(operation.sources):
                continue
            plan = Plan(operation, config, algorithm, blocks, steps)
            if plan.part_steps(blocks).total() == 1:
                yield plan
                break
            if plan.most_suspended_items(blocks) >= window_items:
                yield plan


def depthwise_plans(operation: Operation, config: Config) -> Iterator[Plan]:
    """Yields the same for the depthwise engine, if the core has one that can run the operation."""
    engine = engines(config).get(Kind.DEPTHWISE)
    if not (engine and operation.channelwise and operation.narrow) or operation.layer.pool:
        return
    for blocks in _chunk_sizes(operation, engine, Algorithm.DIRECT):
        steps = HISTORY_STEPS // blocks
        plan = Plan(operation, config, Algorithm.DIRECT, blocks, steps, kind=engine.kind)
        if plan.part_steps(blocks).total() == 1:
            yield plan


def _chunk_sizes(operation: Operation, engine: Engine, algorithm: Algorithm) -> range:
    """Returns the numbers of blocks whose biases and activation tables the engine can hold."""
    tables = engine.memories.tables if operation.has_channel_tables else MOST_BLOCKS
    biases = engine.memories.biases // _biases_per_block(operation, algorithm)
    return range(1, min(MOST_BLOCKS, operation.blocks, tables, biases) + 1)


def _biases_per_block(operation: Operation, algorithm: Algorithm) -> int:
    return len(operation.bias) if operation.channelwise else algorithm.tile**2
