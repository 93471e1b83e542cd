"""Chooses which nodes are fused into segments, and which tensors stay in the scratchpad."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from hw.spec.errors import UserError
from hw.spec.progress import progress
from sw.schedule.allocation import gaps
from sw.schedule.lowering.operations import LoweredGraph, Node, Tensor
from sw.schedule.search.tiler import MOST_EXTENT, Search, Tiler
from sw.schedule.search.tiling import Tiling

#: Each further node adds to the halo that tiles recompute, and to the time that the search takes.
_MOST_FUSED_NODES = 5
#: Besides its last target, a segment may write this many tensors that are needed later.
_MOST_SIDE_OUTPUTS = 1
#: A segment is tiled only if it would win even at this multiple of its least possible cycles.
_OVER_THE_LEAST = 1.02
#: How many paths to each point between nodes are kept, besides the one with nothing resident.
_BEAM_WIDTH = 3


@dataclass(frozen=True)
class Segment:
    """A run of fused nodes, with its tiling."""

    tiling: Tiling
    resident: dict[Tensor, range]  #: Where whole tensors lie in the scratchpad meanwhile.
    #: Yields the tilings that would fit, the quickest first.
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
    nodes, outputs = lowered.nodes, set(lowered.outputs.values())
    last_read = {tensor: index for index, node in enumerate(nodes) for tensor in node.sources}

    promising = [[_Path(0, {})]]
    for stop in progress(range(1, len(nodes) + 1), "Tiling"):
        reached: dict[frozenset[Tensor], _Path] = {}

        def lasts(tensor: Tensor, stop: int = stop) -> bool:
            return last_read.get(tensor, 0) >= stop or tensor in outputs

        # The shortest segments come first, and rule out most of the others by their bounds.
        for start in reversed(range(max(stop - _MOST_FUSED_NODES, 0), stop)):
            fused = nodes[start:stop]
            side = [node.target for node in fused[:-1] if lasts(node.target)]
            if len(side) <= _MOST_SIDE_OUTPUTS and _can_fuse(fused, last_read.keys(), outputs):
                tiler = Tiler(fused, (*side, fused[-1].target), search)
                for path in promising[start]:
                    lasting = {t: words for t, words in path.resident.items() if lasts(t)}
                    for places in _placements(tiler, path, lasting, outputs, scratchpad_words):
                        _extend(reached, path, tiler, places, lasting, scratchpad_words)
        if not reached:
            name = nodes[stop - 1].operations[0].layer.name
            raise UserError(
                f"layer '{name}': the inputs of a single output pixel do not fit the scratchpad "
                f"of {scratchpad_words} words"
            )
        promising.append(_promising(reached))
    return list(_segments(min(promising[-1], key=lambda path: path.cycles)))[::-1]


def _can_fuse(nodes: Sequence[Node], read: Container[Tensor], outputs: set[Tensor]) -> bool:
    """Whether each node but the last feeds a later one, or else writes only a graph's output."""
    read_within = {tensor for node in nodes for tensor in node.sources}
    return all(
        node.target in read_within
        or (
            node.target in outputs
            and node.target not in read
            and not any(each.average for each in node.operations)
        )
        for node in nodes[:-1]
    )


def _extend(
    reached: dict[frozenset[Tensor], _Path],
    path: _Path,
    tiler: Tiler,
    places: dict[Tensor, range],
    lasting: dict[Tensor, range],
    size: int,
) -> None:
    """Adds a segment to `path`. Keeps it if it is the quickest yet for its resident tensors."""
    resident, after = path.resident | places, lasting | places
    key = frozenset(after)
    to_beat = reached[key].cycles if key in reached else inf
    in_beam = sorted(each.cycles for each in reached.values() if each.resident)
    if after and len(in_beam) >= _BEAM_WIDTH:
        to_beat = min(to_beat, in_beam[_BEAM_WIDTH - 1])
    if path.cycles + tiler.least_cycles(resident) * _OVER_THE_LEAST >= to_beat:
        return
    tilings = partial(tiler.tilings, resident, gaps(resident.values(), size))
    if (tiling := next(tilings(), None)) and path.cycles + tiling.cycles < to_beat:
        segment = Segment(tiling, resident, tilings)
        reached[key] = _Path(path.cycles + tiling.cycles, after, segment, path)


def _promising(paths: dict[frozenset[Tensor], _Path]) -> list[_Path]:
    """Returns the paths to extend. The one with nothing resident is kept, as it has most room."""
    ranked = sorted(paths.values(), key=lambda path: (bool(path.resident), path.cycles))
    return ranked[: 1 + _BEAM_WIDTH]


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
