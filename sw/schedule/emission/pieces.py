"""Cuts the pixels of a tile into pieces, each of which one descriptor computes."""

from dataclasses import dataclass, replace
from itertools import product

from hw.spec.descriptors import Kind
from sw.layers.windows import ceil_div
from sw.schedule.lowering.geometry import Region, Window, cut, cut_evenly, hull
from sw.schedule.lowering.operations import Operation
from sw.schedule.search.plans import Chunk, Plan


@dataclass(frozen=True)
class Piece:
    """The rows and columns of a tile that one descriptor computes."""

    outputs: Region
    pixels: Region  #: Before pooling.
    resumes: bool = False  #: Whether the core holds the first row of its first pooling windows.

    @staticmethod
    def joined(slices: list["Piece"]) -> "Piece":
        """Returns one piece for several that lie one below the other."""
        first, last = slices[0], slices[-1]
        return Piece(
            (hull(first.outputs[0], last.outputs[0]), first.outputs[1]),
            (hull(first.pixels[0], last.pixels[0]), first.pixels[1]),
        )


def pieces(plan: Plan, chunk: Chunk, piece: Piece) -> list[Piece]:
    """Cuts a piece until its pooling row, and any suspended sums, fit their memories."""
    operation, tile = plan.operation, plan.algorithm.tile
    if not (operation.layer.pool or chunk.parts[1:]):
        return [piece]
    outputs, pixels = piece.outputs, piece.pixels
    # An average is cut by its pixels, as all its pieces add to one output.
    whole = pixels if operation.average else outputs
    pools = [Window(pool.size) if operation.average else pool for pool in operation.pools]

    def most_outputs(axis: int, items: int) -> int:
        return pools[axis].count_within(items * tile)

    def items(axis: int, count: int) -> int:
        return ceil_div(len(pools[axis].reach(range(count))), tile)

    height, width = map(len, whole)
    if pools[0].kernel > 1:
        width = min(width, plan.config.buffers.pool_words // len(chunk.blocks))
    if len(chunk.parts) > 1:
        room = plan.most_suspended_items(len(chunk.blocks))
        width = min(width, most_outputs(1, room // items(0, 1)))
        height = most_outputs(0, room // items(1, width))
    return [
        Piece(
            outputs if operation.average else (rows, columns),
            (pools[0].inputs(rows), pools[1].inputs(columns)),
        )
        for rows, columns in product(cut_evenly(whole[0], height), cut_evenly(whole[1], width))
    ]


def in_whole_bundles(plan: Plan, chunk: Chunk, piece: Piece) -> list[Piece]:
    """Cuts off the columns of items that make bundles span two rows, if that could save time.

    The words of such a bundle may share a bank, which slows a chunk that reads in every cycle.
    """
    operation, tile, (rows, columns) = plan.operation, plan.algorithm.tile, piece.pixels
    lanes = plan.engine.lanes
    kept = ceil_div(len(columns), tile) // lanes * lanes * tile
    always_reads = plan.engine.kind == Kind.CONV and (operation.channelwise or not chunk.blocks[1:])
    if operation.layer.pool or not (always_reads and 0 < kept < len(columns) and rows[tile:]):
        return [piece]
    spans = columns[:kept], *cut(columns[kept:], tile)
    return [Piece((rows, each), (rows, each)) for each in spans]


class PoolMemory:
    """Tracks the row that the pooling unit keeps, so that the piece below need not redo it."""

    def __init__(self) -> None:
        self._holds: tuple[object, ...] = ()

    def shorten(self, operation: Operation, chunk: Chunk, piece: Piece) -> Piece:
        """Returns the piece without its first row, if that is kept. Call it in running order."""
        pool, (rows, columns) = operation.pools[0], piece.pixels
        if operation.average or pool.kernel == 1:
            return piece
        windows = pool.reach(piece.outputs[0])
        held, lines = self._holds, (operation, chunk.blocks, piece.outputs[1])
        self._holds = (*lines, rows[-1]) if rows.stop == windows.stop else ()
        if held == (*lines, windows.start) and pool.kernel > pool.stride and len(rows) > 1:
            return replace(piece, pixels=(rows[1:], columns), resumes=True)
        return piece
