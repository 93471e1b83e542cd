"""A tiled segment: what the search hands to emission."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from math import prod

from sw.schedule.lowering.geometry import Box
from sw.schedule.lowering.operations import Node, Operation, Tensor
from sw.schedule.search.cuts import Cut, Key
from sw.schedule.search.plans import Plan


@dataclass(frozen=True)
class Tiling:
    """A tile shape that fits, with the plans and the buffers that go with it."""

    nodes: tuple[Node, ...]
    outputs: tuple[Tensor, ...]  #: The targets that are needed after the segment.
    cuts: tuple[Cut, ...]  #: Of rows, columns and blocks.
    blocks_first: bool
    plans: dict[Operation, Plan]
    weights_stay: bool  #: Whether all of a tile's weights fit in the core at once.
    #: The scratchpad addresses of each tensor that is not resident.
    buffers: dict[Tensor, tuple[int, ...]]
    cycles: int  #: A quick estimate.
    least_cycles: float  #: About the least that any tiling of the segment could take.
    slices: float  #: Into how many slices a tile is best cut, by the same estimate.
    most_slices: int
    slices_all: bool  #: Whether every tile is sliced, or only the first and the last.
    slice_rows: int | None = None  #: See `sw.schedule.emission.wavefront`.
    #: For an operation of the depthwise engine: the array's plan for its first blocks in each
    #: tile, and their number.
    on_array: dict[Operation, tuple[Plan, int]] = field(default_factory=dict)

    @property
    def tile_count(self) -> int:
        return prod(each.tiles for each in self.cuts)

    def shares(self, operation: Operation, blocks: range) -> list[tuple[Plan, range]]:
        """Returns the plans that compute these blocks of an operation, each with its own."""
        plan = self.plans[operation]
        other, count = self.on_array.get(operation, (plan, 0))
        return [each for each in ((other, blocks[:count]), (plan, blocks[count:])) if each[1]]

    def tiles(self) -> Iterator[dict[Key, Box]]:
        """Yields what each tile needs of every tensor and operation, in the order of running."""
        rows, columns, blocks = (each.needs for each in self.cuts)
        ys, xs, zs = (range(each.tiles) for each in self.cuts)
        order = ((y, x, z) for z, y, x in product(zs, ys, xs))
        for y, x, z in product(ys, xs, zs) if self.blocks_first else order:
            yield {
                key: (rows[key].ranges[y], columns[key].ranges[x], blocks[key].ranges[z])
                for key in rows
            }
