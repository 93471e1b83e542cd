"""Settles each step's details by running the best candidates through the cycle model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from hw.spec.config import Config
from sw.schedule.constants import EmptyConstants
from sw.schedule.emit import Emitter, Places
from sw.schedule.fusion import Step
from sw.schedule.tiling import Tiling
from sw.schedule.cycle_model import finish_times

_TILINGS = 3
_SLICE_ROWS = (1, 2, 4, 8)
#: A step of more tiles gains too little from its first and last ones to be worth the time.
_MOST_TILES = 200
#: How much slower than the best a tiling may look by the quick estimate, and still be tried.
_MARGIN = 1.1


def tune(step: Step, config: Config, places: Places) -> Step:
    def cycles(tiling: Tiling) -> int:
        emitter = Emitter(config, places, EmptyConstants(config))
        emitter.emit(replace(step, tiling=tiling))
        return max(finish_times(config, emitter.table.descriptors), default=0)

    if sum(1 for _ in step.tiling.tiles()) > _MOST_TILES:
        return step
    rivals = [
        each
        for each in islice(step.rivals(), _TILINGS)
        if each.cycles <= step.tiling.cycles * _MARGIN
    ]
    candidates = [sliced for each in rivals for sliced in _slicings(each)]
    return replace(step, tiling=min(candidates, key=cycles)) if candidates[1:] else step


def _slicings(tiling: Tiling) -> Iterator[Tiling]:
    yield tiling
    if tiling.stages[1:] and tiling.weights_stay and not any(each.average for each in tiling.plans):
        height = tiling.cuts[0].largest[tiling.stages[-1].target]
        yield from (replace(tiling, slice_rows=rows) for rows in _SLICE_ROWS if rows < height)
