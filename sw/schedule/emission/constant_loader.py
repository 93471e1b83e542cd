"""Tracks which weights, biases, scales and tables are in the core, and loads the others."""

from dataclasses import replace

from hw.spec.config import Config
from hw.spec.descriptors import Kind, Weights
from hw.spec.winograd import Algorithm
from sw.schedule.allocation import Ring
from sw.schedule.emission.table import Access, DescriptorTable, Memory
from sw.schedule.search.engines import Engine, engines

#: Each engine's memories of weights, biases, scales and activation tables.
_MEMORIES = {
    Kind.CONV: (Memory.WEIGHTS, Memory.BIASES, Memory.SCALES, Memory.TABLES),
    Kind.DEPTHWISE: (
        Memory.DEPTHWISE_WEIGHTS,
        Memory.DEPTHWISE_BIASES,
        Memory.DEPTHWISE_SCALES,
        Memory.DEPTHWISE_TABLES,
    ),
}


def ring_sizes(config: Config) -> dict[Memory, int]:
    return {
        memory: size
        for engine in engines(config).values()
        for memory, size in zip(_MEMORIES[engine.kind], engine.memories, strict=True)
    }


class ConstantLoader:
    """Adds a descriptor to `table` for each constant that is needed and is not yet in the core.

    Its methods return the cells that hold the constant, for a `Conv` descriptor to depend on.
    """

    def __init__(self, config: Config, table: DescriptorTable) -> None:
        self._table = table
        # Partial sums lie beyond the biases' share of their memory, so biases cannot wrap.
        self._rings: dict[Memory, Ring[tuple[int, ...]]] = {
            memory: Ring(size, wraps=memory != Memory.BIASES)
            for memory, size in ring_sizes(config).items()
        }

    def weights(self, load: Weights, engine: Engine, owner: int) -> tuple[list[int], list[Access]]:
        """Also returns where the weights, the biases and the scales start in their memories."""
        lengths = load.matrices * Algorithm(load.algorithm).positions, load.biases, load.scales
        key = load.offset, load.algorithm, load.diagonal, load.scales, load.biases
        needed = dict(zip(_MEMORIES[engine.kind], lengths, strict=False))
        starts, accesses, absent = self._place(key, needed)
        if absent:
            placed = replace(
                load, weight_address=starts[0], bias_address=starts[1], scale_address=starts[2]
            )
            self._table.add(placed, owner, reads=[], writes=accesses)
        return starts, accesses

    def tables(self, load: Weights, engine: Engine, owner: int) -> tuple[int, list[Access]]:
        """Also returns the first slot of the activation tables."""
        needed = {_MEMORIES[engine.kind][-1]: load.tables}
        (start,), accesses, absent = self._place((load.offset,), needed)
        if absent:
            self._table.add(replace(load, table_address=start), owner, reads=[], writes=accesses)
        return start, accesses

    def _place(
        self, key: tuple[int, ...], lengths: dict[Memory, int]
    ) -> tuple[list[int], list[Access], bool]:
        """Returns where a constant starts in each memory, its cells, and whether it is absent."""
        rings = self._rings
        starts = [start for each in lengths if (start := rings[each].find(key)) is not None]
        absent = len(starts) < len(lengths)
        if absent:
            starts = [rings[memory].claim(key, length) for memory, length in lengths.items()]
        accesses: list[Access] = [
            (memory, cells)
            for (memory, length), start in zip(lengths.items(), starts, strict=True)
            for cells in rings[memory].slices(start, length)
        ]
        return starts, accesses, absent
