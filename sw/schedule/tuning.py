"""Times a segment's most promising tilings with the cycle model, and keeps the quickest."""

from dataclasses import replace
from functools import cache
from itertools import islice
from math import gcd, log

from hw.spec.config import Config
from sw.layers.windows import ceil_div
from sw.schedule.cost.cycle_model import finish_times
from sw.schedule.emission.constants import EmptyConstants
from sw.schedule.emission.emitter import Emitter, MemoryMap
from sw.schedule.search.cuts import Cut, whole_extent
from sw.schedule.search.fusion import Segment
from sw.schedule.search.tiling import Tiling

#: How many of the tilings with the best estimates are timed.
_TILINGS = 3
#: How much slower than the best a tiling may look by the quick estimate, and still be tried.
_MARGIN = 1.1
#: A segment of many rows of tiles is timed on this many, and on twice as many.
_SAMPLE_TILES = 2
#: One with more tiles than this even then is not worth the time.
_MOST_TILES = 200


def tune(segment: Segment, config: Config, memory_map: MemoryMap) -> Segment:
    """Returns the segment with the tiling and the slices that the cycle model finds quickest."""
    constants = EmptyConstants(config)

    def timed(tiling: Tiling) -> int:
        emitter = Emitter(config, memory_map, constants)
        emitter.emit(replace(segment, tiling=tiling))
        return max(finish_times(config, emitter.table.finish()), default=0)

    @cache
    def cycles(index: int, rows: int | None, slices_all: bool) -> int:
        tiling = replace(tilings[index], slice_rows=rows, slices_all=slices_all)
        if not _is_long(tiling):
            return timed(tiling)
        # The later rows of tiles are taken to go at the pace of the second sample's.
        few, more = (timed(_first_tiles(tiling, n * _SAMPLE_TILES)) for n in (1, 2))
        tiles = whole_extent(tiling.nodes, 0) / tiling.cuts[0].size
        return round(few + (more - few) * (tiles / _SAMPLE_TILES - 1))

    tilings = [
        _as_estimated(each)
        for each in islice(segment.alternatives(), _TILINGS)
        if each.cycles <= segment.tiling.cycles * _MARGIN
    ]
    if tilings[0].tile_count > _MOST_TILES or not (tilings[1:] or _worth_slicing(tilings[0])):
        return replace(segment, tiling=tilings[0])
    index = min(
        range(len(tilings)), key=lambda i: cycles(i, tilings[i].slice_rows, tilings[i].slices_all)
    )
    best, heights = tilings[index], _slice_heights(tilings[index])
    trials = [(best.slice_rows, best.slices_all)]
    start = heights.index(best.slice_rows)
    for slices_all, others in (
        (best.slices_all, heights[start + 1 :]),
        (best.slices_all, heights[:start][::-1]),
        (True, heights[max(start, 1) :] if best.weights_stay and best.nodes[1:] else []),
    ):
        before = cycles(index, *trials[0])
        for rows in others:
            trials.append((rows, slices_all))
            if (now := cycles(index, rows, slices_all)) >= before:
                break
            before = now
    rows, slices_all = min(trials, key=lambda trial: cycles(index, *trial))
    return replace(segment, tiling=replace(best, slice_rows=rows, slices_all=slices_all))


def _worth_slicing(tiling: Tiling) -> bool:
    return tiling.most_slices > 1 and (tiling.slices > 1 or len(tiling.nodes) > 1)


def _as_estimated(tiling: Tiling) -> Tiling:
    """Returns the tiling with the height of slice that is nearest to the estimate's."""
    height = tiling.cuts[0].size
    rows = min(
        _slice_heights(tiling), key=lambda rows: abs(log((rows or height) * tiling.slices / height))
    )
    return replace(tiling, slice_rows=rows)


def _slice_heights(tiling: Tiling) -> list[int | None]:
    """Returns None, for whole tiles, and ever thinner slices. Most of them leave no lane idle."""
    if tiling.most_slices == 1:
        return [None]
    rows, columns, _ = tiling.cuts
    item = max(plan.algorithm.tile for plan in tiling.plans.values())
    lanes = next(iter(tiling.plans.values())).config.array.lanes
    whole = item * lanes // gcd(lanes, ceil_div(columns.size, item))
    heights = {item, 2 * item, *(whole << power for power in range(rows.size.bit_length()))}
    return [None, *sorted((each for each in heights if each < rows.size), reverse=True)]


def _is_long(tiling: Tiling) -> bool:
    return tiling.cuts[0].tiles > 4 * _SAMPLE_TILES


def _first_tiles(tiling: Tiling, count: int) -> Tiling:
    rows, *others = tiling.cuts
    return replace(tiling, cuts=(Cut(count, rows.size, rows.needs), *others))
