"""Cuts a segment's output along one axis, and traces what each tile needs of earlier tensors."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from sw.schedule.lowering.geometry import cut, hull, indices_within
from sw.schedule.lowering.operations import BLOCKS, Node, Operation, Tensor

#: What a tile needs a range of: a tensor, or the pixels of an operation before its pooling.
Key = Tensor | Operation
#: Each length that some ranges have, with how many have it.
Lengths = tuple[tuple[int, int], ...]


def whole_extent(nodes: Sequence[Node], axis: int) -> int:
    """Returns the rows, columns or blocks that a segment's tiles must cover.

    If it ends in a global average, they cut the pixels that are summed.
    """
    if axis != BLOCKS and nodes[-1].averages:
        return nodes[-1].operations[0].pools[axis].size
    return len(nodes[-1].target.region[axis])


class Needs:
    """The range of one key that each tile along an axis needs."""

    def __init__(self, ranges: list[range], *, moves: bool = False) -> None:
        """`moves` says that the key is made again for each tile, even if its range is the same."""
        self.ranges = ranges
        self.largest = max(map(len, ranges))
        self.varies = moves or ranges.count(ranges[0]) < len(ranges)

    @cached_property
    def total(self) -> int:
        return sum(map(len, self.ranges))

    @cached_property
    def covered(self) -> int:
        """How far the ranges reach from zero without a gap."""
        stop = 0
        for each in sorted(self.ranges, key=lambda each: each.start):
            stop = max(stop, each.stop) if each.start <= stop else stop
        return stop

    @cached_property
    def kept(self) -> "Needs":
        """The same without repeats, if every tile needs the same range."""
        return Needs(self.ranges if self.varies else self.ranges[:1], moves=self.varies)

    @cached_property
    def lengths(self) -> Lengths:
        return tuple(Counter(map(len, self.ranges)).items())


class Cut:
    """A segment's tiles along one axis."""

    def __init__(self, tiles: int, size: int, needs: dict[Key, Needs]) -> None:
        """`size` is the rows, columns or blocks of a whole tile."""
        self.tiles, self.size, self.needs = tiles, size, needs
        self.largest = {key: each.largest for key, each in needs.items()}
        self.longest = max(self.largest.values())


class Cutter:
    """Makes cuts and remembers them. They depend on a lowered graph, but not on the core."""

    def __init__(self) -> None:
        self._cuts: dict[tuple[tuple[Node, ...], int, int], Cut] = {}

    def cut(self, nodes: tuple[Node, ...], axis: int, size: int) -> Cut:
        """Returns the segment's tiles of `size` rows, columns or blocks."""
        key = nodes, axis, size
        if key not in self._cuts:
            if nodes[1:]:
                # Tracing goes backwards, so it can go on from the segment without its first node.
                later, target = self.cut(nodes[1:], axis, size), nodes[0].target
                needs = later.needs
                if target not in needs:
                    needs = needs | {target: _spread(len(target.region[axis]), later.tiles)}
                self._cuts[key] = _trace(nodes[0], axis, size, needs)
            else:
                self._cuts[key] = _cut_afresh(nodes, axis, size)
        return self._cuts[key]


def _spread(length: int, tiles: int) -> Needs:
    """Gives each tile an equal share of a target that no later node in the segment reads."""
    edges = [length * index // tiles for index in range(tiles + 1)]
    return Needs([range(*each) for each in pairwise(edges)])


def _cut_afresh(nodes: tuple[Node, ...], axis: int, size: int) -> Cut:
    whole, target = range(whole_extent(nodes, axis)), nodes[-1].target
    # A tile of fewer than all blocks stays within one operation.
    spans = [whole]
    if axis == BLOCKS and size < len(whole):
        spans = [operation.coordinates(axis) for operation in nodes[-1].operations]
    tiles = [tile for span in spans for tile in cut(span, size)]
    if axis != BLOCKS and nodes[-1].averages:
        return _trace(
            nodes[0], axis, size, {target: Needs([range(1)] * len(tiles))}, averaged=tiles
        )
    return _trace(nodes[0], axis, size, {target: Needs(tiles)})


def _trace(
    node: Node, axis: int, size: int, later: dict[Key, Needs], averaged: list[range] | None = None
) -> Cut:
    """Adds what `node` needs to what `later` nodes need. `averaged` is an average's pixels."""
    needs = dict(later)
    # Only a load can skip rows; what is computed is computed without gaps.
    wanted = [range(each.start, each.stop) for each in needs[node.target].ranges]
    target = needs[node.target] = Needs(wanted)
    for operation in node.operations:
        coordinates = operation.coordinates(axis)
        outputs = [indices_within(coordinates, each) for each in wanted]
        if axis != BLOCKS:
            outputs = averaged or list(map(operation.pools[axis].inputs, outputs))
        needs[operation] = Needs(outputs, moves=target.varies)
        for source in operation.sources:
            inputs = [operation.needs(source, axis, each) for each in outputs]
            if source in needs:
                inputs = list(map(hull, inputs, needs[source].ranges))
            needs[source] = Needs(inputs)
    return Cut(len(wanted), size, needs)
