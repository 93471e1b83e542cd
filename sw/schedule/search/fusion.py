"""Chooses which nodes are fused into segments, and which tensors stay in the scratchpad."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from hw.spec.errors import UserError
from hw.spec.progress import progress
from sw.schedule.allocation import gaps
from sw.schedule.lowering.operations import LoweredGraph, Tensor
from sw.schedule.search.tiling import MOST_EXTENT, Search, Tiler, Tiling

#: Each further node adds to the halo that tiles recompute, and to the time that the search takes.
_MOST_FUSED_NODES = 5
#: Besides its last target, a segment may write this many tensors that are needed later.
_MOST_SIDE_OUTPUTS = 1
#: How many paths to each point between nodes are kept, besides the one with nothing resident.
_BEAM_WIDTH = 3


@dataclass(frozen=True)
class Segment:
    """A run of fused nodes, with its tiling."""

    tiling: Tiling
    resident: dict[Tensor, range]  #: Where whole tensors lie in the scratchpad meanwhile.
    #: Yields every tiling that would fit, the quickest first.
    alternatives: Callable[[], Iterator[Tiling]]


@dataclass(frozen=True)
class _Path:
    """One way to run the nodes up to some point, as a linked list of segments."""

    cycles: int
    resident: dict[Tensor, range]
    segment: Segment | None = None
    before: "_Path | None" = None


def choose_segments(lowered: LoweredGraph, search: Search, scratchpad_words: int) -> list[Segment]:
    """Returns the quickest segments that it finds, by dynamic programming with a beam.

    A state is a point between two nodes, with the set of tensors that are resident there. Each
    state is extended by every segment that can start at it, with each output resident or in DDR.
    """
    nodes = lowered.nodes
    last_use = {node.target: index for index, node in enumerate(nodes)}
    last_use |= {tensor: index for index, node in enumerate(nodes) for tensor in node.sources}
    outputs = set(lowered.outputs.values())

    reached: list[dict[frozenset[Tensor], _Path]] = [{} for _ in range(len(nodes) + 1)]
    reached[0][frozenset()] = _Path(0, {})
    for start in progress(range(len(nodes)), "Tiling"):
        paths = _promising(reached[start])
        for stop in range(start + 1, min(start + _MOST_FUSED_NODES, len(nodes)) + 1):
            fused = nodes[start:stop]
            read = {tensor for node in fused for tensor in node.sources}
            inner = [node.target for node in fused[:-1]]
            side = [each for each in inner if last_use[each] >= stop or each in outputs]
            if not read.issuperset(inner) or len(side) > _MOST_SIDE_OUTPUTS:
                continue
            tiler = Tiler(fused, (*side, fused[-1].target), search)
            for path in paths:
                lasting = {t: words for t, words in path.resident.items() if last_use[t] >= stop}
                for places in _placements(tiler, path, lasting, outputs, scratchpad_words):
                    resident = path.resident | places
                    free = gaps(resident.values(), scratchpad_words)
                    tilings = partial(tiler.tilings, resident, free)
                    if tiling := next(tilings(), None):
                        cycles, segment = (
                            path.cycles + tiling.cycles,
                            Segment(tiling, resident, tilings),
                        )
                        _offer(reached[stop], _Path(cycles, lasting | places, segment, path))
        if not reached[start + 1]:
            name = nodes[start].operations[0].layer.name
            raise UserError(
                f"layer '{name}': the inputs of a single output pixel do not fit the scratchpad "
                f"of {scratchpad_words} words"
            )
    return list(_segments(min(reached[-1].values(), key=lambda path: path.cycles)))[::-1]


def _promising(paths: dict[frozenset[Tensor], _Path]) -> list[_Path]:
    """Returns the paths to extend. The one with nothing resident is kept, as it has most room."""
    ranked = sorted(paths.values(), key=lambda path: (bool(path.resident), path.cycles))
    return ranked[: 1 + _BEAM_WIDTH]


def _offer(paths: dict[frozenset[Tensor], _Path], path: _Path) -> None:
    """Keeps `path` if it is the quickest yet for its set of resident tensors."""
    key = frozenset(path.resident)
    if key not in paths or path.cycles < paths[key].cycles:
        paths[key] = path


def _placements(
    tiler: Tiler, path: _Path, lasting: dict[Tensor, range], in_ddr: set[Tensor], size: int
) -> list[dict[Tensor, range]]:
    """Returns each set of the segment's outputs that could be resident, with their places."""
    placements: list[dict[Tensor, range]] = [{}]
    for tensor in (each for each in tiler.outputs if each not in in_ddr):
        for others in list(placements):
            place = _in_place(tiler, tensor, path, lasting) or _free_place(
                tensor, path.resident | others, lasting | others, size
            )
            if place:
                placements.insert(0, others | {tensor: place})
    if tiler.outputs[1:] and not tiler.nodes[-1].averages:
        # With no output to store, two segments would do as well.
        return [each for each in placements if len(each) < len(tiler.outputs)]
    return placements


def _in_place(
    tiler: Tiler, tensor: Tensor, path: _Path, lasting: dict[Tensor, range]
) -> range | None:
    """An element-wise layer reads each word before it writes it, so it can overwrite an input."""
    *earlier, last = tiler.operations
    alone = tiler.nodes[-1].operations == (last,)
    if alone and last.target is tensor and last.second and last.layer.pool is None:
        for source in last.sources:
            spent = source not in lasting and all(source not in each.sources for each in earlier)
            if spent and len(path.resident.get(source, ())) == tensor.all_words:
                return path.resident[source]
    return None


def _free_place(
    tensor: Tensor, resident: dict[Tensor, range], lasting: dict[Tensor, range], size: int
) -> range | None:
    """Returns the place for a whole tensor that leaves the largest gap beside `lasting` ones."""
    words = tensor.all_words
    roomy = [gap for gap in gaps(resident.values(), size) if len(gap) >= words]
    if not roomy or max(tensor.size) > MOST_EXTENT:
        return None
    ends = [end for gap in roomy for end in (gap[:words], gap[-words:])]
    return max(ends, key=lambda end: max(map(len, gaps([*lasting.values(), end], size)), default=0))


def _segments(path: _Path | None) -> Iterator[Segment]:
    while path and path.segment:
        yield path.segment
        path = path.before
