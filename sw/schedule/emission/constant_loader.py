"""Tracks which weights, biases, scales and tables are in the core, and loads the others."""

from copy import copy
from dataclasses import replace

from hw.spec.config import Config
from hw.spec.descriptors import Kind, Weights
from hw.spec.winograd import Algorithm
from sw.schedule.allocation import Ring
from sw.schedule.emission.footprints import Cells, Footprint
from sw.schedule.emission.table import DescriptorTable
from sw.schedule.search.engines import Engine, Memories, engines

#: An engine, and the name of one of its `Memories`.
_Memory = tuple[Kind, str]
#: What tells one load's constants from another's.
_Key = tuple[int, ...]


class ConstantLoader:
    """Adds a descriptor to `table` for each constant that is needed and is not yet in the core.

    Its methods return the cells that hold the constant, for a `Conv` descriptor to depend on.
    """

    def __init__(self, config: Config, table: DescriptorTable) -> None:
        self._table = table
        #: Each memory's allocator, and the number of its first cell among those of all memories.
        self._rings: dict[_Memory, tuple[Ring[_Key], int]] = {}
        first = 0
        for engine in engines(config).values():
            for name, size in zip(Memories._fields, engine.memories, strict=True):
                # Partial sums lie beyond the biases' share of their memory, so biases cannot wrap.
                wraps = name != "biases"
                self._rings[engine.kind, name] = Ring(size, wraps=wraps), first
                first += size

    def holds(self, load: Weights, engine: Engine) -> bool:
        """Whether these weights are still in the core."""
        key, needed = _needs(load, engine)
        return all(self._rings[memory][0].find(key) is not None for memory in needed)

    def weights(self, load: Weights, engine: Engine, owner: int) -> tuple[list[int], Cells]:
        """Also returns where the weights, the biases and the scales start in their memories."""
        starts, cells, absent = self._place(*_needs(load, engine))
        if absent:
            placed = copy(load)
            placed.weight_address, placed.bias_address, placed.scale_address = starts
            self._table.add(placed, owner, Footprint(Kind.WEIGHTS, constants=cells))
        return starts, cells

    def tables(self, load: Weights, engine: Engine, owner: int) -> tuple[int, Cells]:
        """Also returns the first slot of the activation tables."""
        (start,), cells, absent = self._place(
            (load.offset,), {(engine.kind, "tables"): load.tables}
        )
        if absent:
            placed = replace(load, table_address=start)
            self._table.add(placed, owner, Footprint(Kind.WEIGHTS, constants=cells))
        return start, cells

    def _place(self, key: _Key, lengths: dict[_Memory, int]) -> tuple[list[int], Cells, bool]:
        """Returns where a constant starts in each memory, its cells, and whether it is absent."""
        wanted = [(*self._rings[memory], length) for memory, length in lengths.items()]
        starts = [start for ring, _, _ in wanted if (start := ring.find(key)) is not None]
        absent = len(starts) < len(wanted)
        if absent:
            starts = [ring.claim(key, length) for ring, _, length in wanted]
        cells = 0
        for (ring, first, length), start in zip(wanted, starts, strict=True):
            cells |= ring.cells(start, length) << first
        return starts, cells, absent


def _needs(load: Weights, engine: Engine) -> tuple[_Key, dict[_Memory, int]]:
    """Returns a load's key, and the entries that it takes in each memory."""
    return (load.offset, load.algorithm, load.diagonal, load.scales, load.biases), {
        (engine.kind, "weights"): load.matrices * Algorithm(load.algorithm).positions,
        (engine.kind, "biases"): load.biases,
        (engine.kind, "scales"): load.scales,
    }
