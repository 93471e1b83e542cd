"""Times a segment's most promising tilings with the cycle model, and keeps the quickest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile
from math import gcd, log
from typing import NamedTuple

from hw.spec.config import Config
from sw.layers.windows import ceil_div
from sw.schedule.cost.cycle_model import finish_times
from sw.schedule.emission.constants import EmptyConstants
from sw.schedule.emission.emitter import Emitter, MemoryMap
from sw.schedule.search.balance import balanced
from sw.schedule.search.cuts import Cut, whole_extent
from sw.schedule.search.fusion import Segment
from sw.schedule.search.tiling import Tiling

#: How many of the tilings with the best estimates are timed.
_TILINGS = 3
#: How much slower than the best a tiling may look by the quick estimate, and still be tried.
_MARGIN = 1.1
#: Ever thinner or thicker slices are tried while each gains this part of the time.
_WORTHWHILE = 0.005
#: A segment of many rows of tiles is timed on this many, and on twice as many.
_SAMPLE_TILES = 2
#: A segment of more tiles gains too little from its first and last ones to be worth the time.
_MOST_TILES = 200


class _Trial(NamedTuple):
    """One of a segment's tilings, with what tuning varies in it."""

    tiling: int
    slice_rows: int | None
    slices_all: bool
    balanced: bool = False

    def of(self, tilings: list[Tiling]) -> Tiling:
        tiling = replace(
            tilings[self.tiling], slice_rows=self.slice_rows, slices_all=self.slices_all
        )
        return (self.balanced and balanced(tiling)) or tiling


class Tuner:
    """Tunes one segment after another. A network's repeated blocks are timed only once."""

    def __init__(self, config: Config, memory_map: MemoryMap) -> None:
        self._config, self._memory_map = config, memory_map
        self._constants = EmptyConstants(config)
        self._best: dict[object, _Trial] = {}

    def tune(self, segment: Segment) -> Segment:
        """Returns the segment with the tiling and slices that the cycle model finds quickest."""
        tilings = _candidates(segment)
        likeness = tuple(
            (each.cycles, each.slices, each.most_slices, *(cut.size for cut in each.cuts))
            for each in tilings
        )
        if likeness not in self._best:
            cycles = cache(lambda trial: self._cycles(replace(segment, tiling=trial.of(tilings))))
            self._best[likeness] = _best_trial(tilings, cycles)
        return replace(segment, tiling=self._best[likeness].of(tilings))

    def _cycles(self, segment: Segment) -> int:
        tiling = segment.tiling
        if tiling.cuts[0].tiles <= 4 * _SAMPLE_TILES:
            emitter = Emitter(self._config, self._memory_map, self._constants)
            emitter.emit(segment)
            return max(finish_times(self._config, emitter.table.finish()), default=0)
        # The later rows of tiles are taken to go at the pace of the second sample's.
        few, more = (
            self._cycles(replace(segment, tiling=_first_tiles(tiling, count * _SAMPLE_TILES)))
            for count in (1, 2)
        )
        tiles = whole_extent(tiling.nodes, 0) / tiling.cuts[0].size
        return round(few + (more - few) * (tiles / _SAMPLE_TILES - 1))


def _candidates(segment: Segment) -> list[Tiling]:
    """Returns the tilings with the best estimates, and the best with the other kind of buffers."""
    best = segment.tiling
    close = takewhile(lambda each: each.cycles <= best.cycles * _MARGIN, segment.alternatives())
    tilings = list(islice(close, _TILINGS - 1))
    rest = list(close)
    kinds = {each.slices_all for each in tilings}
    return tilings + ([each for each in rest if each.slices_all not in kinds] or rest)[:1]


def _best_trial(tilings: list[Tiling], cycles: Callable[[_Trial], int]) -> _Trial:
    """Picks the tiling, then whether the engines share a layer, and then the height of a slice."""
    trials = [_Trial(i, _estimated_rows(each), each.slices_all) for i, each in enumerate(tilings)]
    first = tilings[0]
    if first.tile_count > _MOST_TILES or not (
        trials[1:] or _worth_slicing(first) or balanced(first)
    ):
        return trials[0]
    if cycles(trials[0]) <= first.least_cycles * (1 + 3 * _WORTHWHILE):
        return trials[0]
    best = min(trials, key=cycles)
    tiling = tilings[best.tiling]
    heights = _slice_heights(tiling)
    if balanced(tiling):
        # One engine starts a shared layer only after the other's first descriptor of it.
        rows = best.slice_rows or heights[len(heights) // 2]
        best = min(best, best._replace(slice_rows=rows, balanced=True), key=cycles)

    start = best
    at = heights.index(best.slice_rows)
    in_waves = tiling.weights_stay and len(tiling.nodes) > 1 and not best.slices_all
    for slices_all, others in (
        (best.slices_all, heights[at + 1 :]),
        (best.slices_all, heights[:at][::-1]),
        (True, heights[max(at, 1) :] if in_waves else []),
    ):
        before = start
        for rows in others:
            trial = start._replace(slice_rows=rows, slices_all=slices_all)
            best = min(best, trial, key=cycles)
            if cycles(trial) > cycles(before) * (1 - _WORTHWHILE):
                break
            before = trial
    return best


def _worth_slicing(tiling: Tiling) -> bool:
    return tiling.most_slices > 1 and (tiling.slices > 1 or len(tiling.nodes) > 1)


def _estimated_rows(tiling: Tiling) -> int | None:
    """Returns the height of slice that is nearest to the estimate's."""
    height = tiling.cuts[0].size
    return min(
        _slice_heights(tiling), key=lambda rows: abs(log((rows or height) * tiling.slices / height))
    )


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


def _first_tiles(tiling: Tiling, count: int) -> Tiling:
    rows, *others = tiling.cuts
    return replace(tiling, cuts=(Cut(count, rows.size, rows.needs), *others))
