"""Tiles a segment of fused nodes, so that the tensors between them stay in the scratchpad."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from math import prod
from operator import itemgetter
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.descriptors import COORDINATE_BITS
from hw.spec.winograd import Algorithm
from sw.layers.windows import ceil_div
from sw.schedule.lowering.operations import BLOCKS, Node, Operation, Tensor
from sw.schedule.search.cuts import Cut, Cutter, Key, Needs, whole_extent
from sw.schedule.search.estimate import (
    Tiles,
    Traffic,
    Work,
    estimate_cycles,
    estimate_work,
    least_cycles,
    revisited,
)
from sw.schedule.search.planner import Choice, Chooser
from sw.schedule.search.plans import Extent, Plan
from sw.schedule.search.room import Demand, Room
from sw.schedule.search.tiling import Tiling

#: Rows or columns of a buffer. Half the coordinate range, which leaves room for padding.
MOST_EXTENT = 1 << COORDINATE_BITS - 1
#: Tiles this tall waste little on their halos, so narrower ones are not tried.
_TALL_ENOUGH = 8
#: Nor are they tried once a tile is less than this many times as wide as it is tall.
_MOST_ASPECT = 4
#: The output blocks of a tile that are tried, besides all of them.
_FEWER_BLOCKS = (16, 8, 4, 2, 1)
#: From one store to the next, which begins only when DDR has answered.
_STORE_CYCLES = 60
#: Tiles of fewer blocks are not tried once an estimate is this near to the least possible.
_GOOD_ENOUGH = 1.04
#: Heights that are a multiple of this waste no part of a Winograd tile.
_ITEM_ROWS = max(Algorithm).tile


class Search(NamedTuple):
    """What the tilers of one lowered graph on one core have in common."""

    config: Config
    choosers: dict[Operation, Chooser]
    cutter: Cutter


class TileShape(NamedTuple):
    """One way to tile a segment."""

    size: Extent  #: Rows, columns and blocks of a tile.
    #: Whether tensors that are loaded, stored or passed between the engines have two buffers.
    doubled: bool
    blocks_first: bool = True  #: Whether the loop over blocks is the innermost, or the outermost.


class _Measured(NamedTuple):
    """What is known of one size of tile, wherever the tensors live."""

    cuts: tuple[Cut, ...]
    demand: Demand
    #: By `blocks_first`, once it has been estimated: each operation's plan, and their work.
    work: dict[bool, tuple[list[Plan], Work] | None]


class Tiler:
    """Finds the tilings of a segment: consecutive nodes, whose `outputs` are needed later.

    Tiles cut the last node's target by rows, columns and blocks of channels. Earlier nodes
    recompute the halo that neighbouring tiles share, unless a tile needs just what the one before
    it did.
    """

    def __init__(
        self, nodes: tuple[Node, ...], outputs: tuple[Tensor, ...], search: Search
    ) -> None:
        self.nodes, self.outputs, self._config = nodes, outputs, search.config
        self.operations = [operation for node in nodes for operation in node.operations]
        made = {node.target for node in nodes}
        sources = dict.fromkeys(tensor for node in nodes for tensor in node.sources)
        #: The segment's inputs and outputs, which go through DDR unless they are resident.
        self._ends = [*(tensor for tensor in sources if tensor not in made), *outputs]
        strided = {t for op in self.operations if max(op.layer.stride) > 1 for t in op.sources}
        #: Those of which every word is sure to move.
        self._dense_ends = [
            tensor for tensor in self._ends if not (tensor in strided or tensor.fold)
        ]
        self._tensors = list(dict.fromkeys([*self._ends, *(node.target for node in nodes)]))
        self._whole = whole_extent(nodes, 0), whole_extent(nodes, 1), whole_extent(nodes, BLOCKS)
        self._choosers = [(each, search.choosers[each]) for each in self.operations]
        written = {(each.target, chooser.kind) for each, chooser in self._choosers}
        #: The tensors that one engine computes and the other reads.
        self._handed_over = {
            tensor
            for tensor, kind in written
            for each, chooser in self._choosers
            if tensor in each.sources and chooser.kind != kind
        }
        self._has_algorithms = any(len(chooser.algorithms) > 1 for _, chooser in self._choosers)
        self._cutter = search.cutter
        self._ddr_rate = search.config.ddr.bytes_per_us / search.config.clocks.core_mhz
        self._measured: dict[Extent, _Measured] = {}

    def least_cycles(self, resident: Collection[Tensor]) -> float:
        """Returns about the least that any tiling's estimate can be, without looking for one."""
        words = sum(each.all_words for each in self._dense_ends if each not in resident)
        untiled = [each.untiled for _, each in self._choosers]
        return least_cycles(self._config, self._ddr_rate, untiled, words)

    def tilings(self, resident: Collection[Tensor], free: list[range]) -> Iterator[Tiling]:
        """Yields the tilings whose buffers fit in `free`, the quickest first."""
        room = Room([tensor for tensor in self._tensors if tensor not in resident], free)
        moving = [tensor for tensor in self._ends if tensor not in resident]
        estimates, least = [], self.least_cycles(resident)
        for shapes in self._shapes(room, travels=bool(moving)):
            for shape in dict.fromkeys(shapes):
                measured = self._measure(shape.size)
                order = shape.blocks_first
                if order not in measured.work:
                    measured.work[order] = self._work(measured.cuts, order)
                if planned := measured.work[order]:
                    traffic = self._traffic(measured.cuts, shape, moving)
                    estimate = estimate_cycles(
                        self._ddr_rate, planned[1], traffic, doubled=shape.doubled
                    )
                    estimates.append((*estimate, shape, measured, *planned))
            if any(cycles <= least * _GOOD_ENOUGH for cycles, *_ in estimates):
                break
        for cycles, slices, shape, measured, plans, work in sorted(estimates, key=itemgetter(0)):
            if (buffers := room.place(measured.demand, shape.doubled)) is not None:
                yield Tiling(
                    self.nodes, self.outputs, measured.cuts, shape.blocks_first,
                    dict(zip(self.operations, plans, strict=True)), work.weights_stay,
                    buffers, cycles, least, slices, work.tiles.most_slices, not shape.doubled,
                )  # fmt: skip

    def _shapes(self, room: Room, *, travels: bool) -> Iterator[list[TileShape]]:
        """Yields the shapes that are worth estimating, with ever fewer blocks in each list.

        `travels` says that DDR is involved.
        """
        whole = height, width, all_blocks = self._whole
        if not travels and room.holds(self._measure(whole).demand, doubled=False):
            yield [TileShape(whole, doubled=False)]
            if self._handed_over:
                yield [TileShape(each, True) for each in self._sizes(all_blocks, True, room)]
            return
        doublings = (True, False) if travels or self._handed_over else (False,)
        for blocks in (all_blocks, *(each for each in _FEWER_BLOCKS if each < all_blocks)):
            yield [
                TileShape(size, doubled, blocks_first)
                for doubled in doublings
                for size in self._sizes(blocks, doubled, room)
                for blocks_first in (True, False)
                if blocks_first or (blocks < all_blocks and size[:2] != (height, width))
            ]

    def _sizes(self, blocks: int, doubled: bool, room: Room) -> Iterator[Extent]:
        """Yields the tallest tiles that fit and some shorter, halving the width until tall."""
        height, width, _ = self._whole

        def too_large(rows: int) -> bool:
            return not room.holds(self._measure((rows, width, blocks)).demand, doubled)

        while True:
            # A single tile needs no second buffers, so it may fit where smaller ones do not.
            tallest = bisect_left(range(1, height), True, key=too_large)
            heights = set() if too_large(height) else {height}
            if tallest:
                fewest = ceil_div(height, tallest)
                # The first load and the last store overlap with nothing, so more tiles may pay.
                counts = (fewest, fewest + 1, 2 * fewest, 4 * fewest) if doubled else (fewest,)
                even = [ceil_div(height, count) for count in counts]
                whole_items = [rows + -rows % _ITEM_ROWS for rows in even]
                tried = (*even, *whole_items, tallest - tallest % _ITEM_ROWS)
                heights |= {rows for rows in tried if 0 < rows <= tallest}
            yield from ((rows, width, blocks) for rows in sorted(heights, reverse=True))
            enough = min(height, width // _MOST_ASPECT + 1, _TALL_ENOUGH)
            if width == 1 or max(heights, default=0) >= enough:
                return
            width = ceil_div(width, 2)

    def _measure(self, size: Extent) -> _Measured:
        if size not in self._measured:
            cut, nodes = self._cutter.cut, self.nodes
            cuts = cut(nodes, 0, size[0]), cut(nodes, 1, size[1]), cut(nodes, BLOCKS, size[2])
            self._measured[size] = _Measured(cuts, self._demand(*cuts), {})
        return self._measured[size]

    def _demand(self, rows: Cut, columns: Cut, blocks: Cut) -> Demand:
        if rows.longest > MOST_EXTENT or columns.longest > MOST_EXTENT:
            return None
        demand = {}
        for tensor in self._tensors:
            y, x, z = rows.needs[tensor], columns.needs[tensor], blocks.needs[tensor]
            passed = tensor in self._ends or tensor in self._handed_over
            moves = passed and (y.varies or x.varies or z.varies)
            demand[tensor] = tensor.words(y.largest, x.largest, z.largest), moves
        return demand

    def _work(self, cuts: tuple[Cut, ...], blocks_first: bool) -> tuple[list[Plan], Work] | None:
        if not self._can_run(cuts, blocks_first):
            return None
        rows, columns, blocks = cuts
        regions = rows.tiles * columns.tiles
        fills = [_visits(tensor, cuts, blocks_first) for tensor in self._handed_over]
        handovers = max((prod(len(axis.ranges) for axis in each) for each in fills), default=1)
        found = []
        for stay in (True, False)[regions == 1 :]:
            if choices := self._choices(cuts, blocks_first, stay=stay):
                most_slices = self._most_slices(choices, rows.size)
                tiles = Tiles(regions, blocks.tiles, blocks_first, handovers, most_slices)
                found.append(([each.plan for each in choices], estimate_work(choices, tiles)))
                # Only a larger algorithm, whose weights would not stay, could do better.
                if not self._has_algorithms:
                    break
        return min(found, key=lambda each: each[1].alone + each[1].array, default=None)

    def _can_run(self, cuts: tuple[Cut, ...], blocks_first: bool) -> bool:
        *earlier, last = self.nodes
        # The core keeps the sums of only one chunk of an average, so each visits all regions
        # before any other average begins.
        if last.averages and cuts[0].tiles * cuts[1].tiles > 1:
            others = any(each.average for node in earlier for each in node.operations)
            if others or (blocks_first if cuts[BLOCKS].tiles > 1 else last.operations[1:]):
                return False
        # Later segments need the whole of a side output, even where this one skips some.
        return all(
            [each.needs[tensor].covered for each in cuts] == list(map(len, tensor.region))
            for tensor in self.outputs[:-1]
        )

    def _choices(
        self, cuts: tuple[Cut, ...], blocks_first: bool, *, stay: bool
    ) -> list[Choice] | None:
        """Chooses each operation's plan. With `stay`, all their weights must stay in the core."""
        last, choices = self.nodes[-1], []
        summed_in_tiles = last.averages and cuts[0].tiles * cuts[1].tiles > 1
        for operation, chooser in self._choosers:
            y, x, z = _visits(operation, cuts, blocks_first)
            one_chunk = summed_in_tiles and operation in last.operations
            if not (choice := chooser.choose(y.lengths, x.lengths, z.lengths, one_chunk, stay)):
                return None
            choices.append(choice)
        overfull = stay and max(revisited(choices, blocks_first).values()) > 1
        return None if overfull else choices

    def _most_slices(self, choices: list[Choice], rows: int) -> int:
        *earlier, last = choices
        # The slices of two averages, or of two chunks of one, would mix their sums.
        mixed = any(each.plan.operation.average for each in earlier) or (
            last.plan.operation.average and (last.chunks > 1 or not self.nodes[-1].averages)
        )
        if mixed or any(each.suspends for each in choices):
            return 1
        return ceil_div(rows, max(each.plan.algorithm.tile for each in choices))

    def _traffic(self, cuts: tuple[Cut, ...], shape: TileShape, moving: list[Tensor]) -> Traffic:
        size = cycles = ends = 0.0
        stored = 0
        for tensor in moving:
            y, x, z = _visits(tensor, cuts, shape.blocks_first)
            words = y.total * x.total * z.total * tensor.pixel_words
            each = max(tensor.word_stride / self._config.beat_bytes, 1)
            size, cycles = size + words * tensor.word_stride, cycles + words * each
            # A transfer has two dimensions, so a tile of some columns and blocks takes one a row.
            by_row = x.largest < tensor.size[1] and 1 < z.largest < tensor.blocks
            transfers = (y.total if by_row else len(y.ranges)) * len(x.ranges) * len(z.ranges)
            if tensor in self.outputs:
                stored, cycles = stored + words, cycles + transfers * _STORE_CYCLES
            ends += y.largest * x.largest * z.largest * tensor.pixel_words * each
        return Traffic(size, cycles, stored / self._config.array.read_ports, ends)


def _visits(key: Key, cuts: tuple[Cut, ...], blocks_first: bool) -> tuple[Needs, Needs, Needs]:
    """Returns the ranges in which a key is made or moved on each axis.

    What an inner loop leaves unchanged is kept from one tile to the next, and so counts once.
    """
    y, x, z = cuts[0].needs[key], cuts[1].needs[key], cuts[BLOCKS].needs[key]
    if blocks_first and z.varies:
        return y, x, z
    if x.varies:
        return y, x, z.kept if blocks_first else z
    return y.kept, x.kept, z if y.varies and not blocks_first else z.kept
