"""Turns the chosen segments into the descriptor table."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, product

from hw.spec.config import Config
from hw.spec.registers import COUNTER_SLOTS
from sw.network.program import Span
from sw.schedule.cost.durations import duration
from sw.schedule.emission.buffers import Buffer
from sw.schedule.emission.constant_loader import ConstantLoader
from sw.schedule.emission.constants import Constants
from sw.schedule.emission.convolution import describe, target_region
from sw.schedule.emission.footprints import Footprint
from sw.schedule.emission.pieces import Piece, PoolMemory, in_whole_bundles, pieces
from sw.schedule.emission.table import DescriptorTable
from sw.schedule.emission.transfers import Transfers
from sw.schedule.emission.wavefront import Tile, own_rows, turns
from sw.schedule.lowering.geometry import indices_within
from sw.schedule.lowering.operations import BLOCKS, Node, Operation, Tensor
from sw.schedule.search.fusion import Segment
from sw.schedule.search.plans import Chunk, Plan


@dataclass(frozen=True)
class MemoryMap:
    """The addresses that are fixed for a whole program."""

    offsets: dict[Tensor, int]  #: Where each tensor starts in the data buffer.
    data_bytes: int


class Emitter:
    """Appends the descriptors of one segment after another to `table`."""

    def __init__(self, config: Config, memory_map: MemoryMap, constants: Constants) -> None:
        self._config, self._offsets, self._constants = config, memory_map.offsets, constants
        self.table = DescriptorTable(config)
        self._loader = ConstantLoader(config, self.table)
        self._pool_memory = PoolMemory()
        #: Where each operation's input and output lie.
        self.tensors: dict[Operation, tuple[Span, Span]] = {}

    def emit(self, segment: Segment) -> None:
        """For each tile, runs what has changed, with its loads before it and its stores after."""
        tiling, transfers = segment.tiling, Transfers(self._config, self.table, self._offsets)
        loaded = tiling.buffers.keys() - {node.target for node in tiling.nodes}
        stored = tiling.buffers.keys() & tiling.outputs
        addresses = {tensor: cycle(each) for tensor, each in tiling.buffers.items()}
        held = {t: Buffer(t, words.start, t.region) for t, words in segment.resident.items()}

        before: Tile = {}
        for index, tile in enumerate(tiling.tiles()):
            moved = {key for key, box in tile.items() if before.get(key) != box}
            for tensor in addresses.keys() & moved:
                held[tensor] = Buffer(tensor, next(addresses[tensor]), tile[tensor])
            sliced = tiling.slices_all or index in (0, tiling.tile_count - 1)
            for node, slices in turns(tiling, tile, tiling.slice_rows if sliced else None):
                target = node.target
                for operation in node.operations:
                    changed = operation in moved or target in moved
                    if work := _pieces(node, operation, tile, slices) if changed else []:
                        _load(
                            transfers,
                            operation,
                            work,
                            [held[each] for each in operation.sources if each in loaded],
                        )
                        for plan, blocks in tiling.shares(operation, tile[operation][BLOCKS]):
                            self._run(plan, work, blocks, held)
                if target in stored and all(tile[target]):
                    for stop in _complete(node, tile, slices):
                        transfers.store(held[target], stop, node.operations[-1].index)
            before = tile

    def _run(
        self, plan: Plan, slices: list[Piece], blocks: range, held: Mapping[Tensor, Buffer]
    ) -> None:
        """Takes each chunk of `blocks` through all the slices."""
        operation = plan.operation
        if operation not in self.tensors:
            self.tensors[operation] = (
                self._span(held[operation.source], 0),
                self._span(held[operation.target], operation.destination.first_block),
            )
        for chunk in self._in_turn(plan, plan.chunks(blocks)):
            # Each slice of a sum in parts would load all the parts again.
            for each in [Piece.joined(slices)] if chunk.parts[1:] else slices:
                shortened = [
                    self._pool_memory.shorten(operation, chunk, piece)
                    for fitting in pieces(plan, chunk, each)
                    for piece in self._quickest_cut(plan, chunk, fitting, held)
                ]
                self._convolve(plan, chunk, shortened, held)

    def _quickest_cut(
        self, plan: Plan, chunk: Chunk, piece: Piece, held: Mapping[Tensor, Buffer]
    ) -> list[Piece]:
        """Returns the piece as it is, or `in_whole_bundles`."""

        def cycles(cut: list[Piece]) -> int:
            convs = (describe(plan, chunk, chunk.parts[0], each, held) for each in cut)
            return sum(duration(self._config, conv) for conv in convs)

        apart = in_whole_bundles(plan, chunk, piece)
        return min([piece], apart, key=cycles) if apart[1:] else apart

    def _in_turn(self, plan: Plan, chunks: list[Chunk]) -> list[Chunk]:
        """Rotates the chunks, so that those whose weights the last tile left come first."""
        if not chunks[1:]:
            return chunks
        present = [
            self._loader.holds(self._constants.descriptors(plan, chunk)[0], plan.engine)
            for chunk in chunks
        ]
        first = next((i for i, each in enumerate(present) if each and not present[i - 1]), 0)
        return chunks[first:] + chunks[:first]

    def _convolve(
        self, plan: Plan, chunk: Chunk, tile_pieces: list[Piece], held: Mapping[Tensor, Buffer]
    ) -> None:
        operation, loader = plan.operation, self._loader
        owner, slot = operation.index, min(operation.index, COUNTER_SLOTS - 1)
        blocks = operation.coordinates(BLOCKS)[chunk.blocks.start : chunk.blocks.stop]
        loads = zip(chunk.parts, self._constants.descriptors(plan, chunk), strict=True)
        lookup = self._constants.activation_table(plan, chunk)

        for piece, (part, load) in product(tile_pieces, loads):
            addresses, constants = loader.weights(load, plan.engine, owner)
            conv = describe(plan, chunk, part, piece, held)
            conv.weight_address, conv.bias_address, conv.scale_address = addresses
            conv.layer = slot
            if lookup:
                conv.table_address, slots = loader.tables(lookup, plan.engine, owner)
                constants |= slots
            stateful = operation.layer.pool is not None or len(chunk.parts) > 1
            footprint = Footprint(conv.kind, constants=constants, stateful=stateful)
            for source in operation.sources:
                ys, xs = (operation.needs(source, axis, piece.pixels[axis]) for axis in range(2))
                footprint.reads |= held[source].cells((ys, xs, part.blocks))
            if not conv.suspend:
                written = *target_region(operation, piece.outputs), blocks
                footprint.writes = held[operation.target].cells(written)
            self.table.add(conv, owner, footprint)

    def _span(self, buffer: Buffer, block: int) -> Span:
        """Returns where a buffer's tensor lies, from `block` of its first row to its end."""
        stored = buffer.tensor.stored
        if stored not in self._offsets:
            start = (
                buffer.address + max(block - buffer.region[BLOCKS].start, 0) * buffer.block_stride
            )
            return Span(
                "scratchpad", start, buffer.address + len(buffer.region[0]) * buffer.row_stride
            )
        offset, word_bytes = self._offsets[stored], stored.block_channels
        start = offset + stored.words(1, stored.size[1], block) * word_bytes
        return Span("data", start, offset + stored.all_words * word_bytes)


def _pieces(node: Node, operation: Operation, tile: Tile, slices: list[range]) -> list[Piece]:
    """Returns an operation's share of each of its node's slices, if it has any."""
    _, pixels, blocks = tile[operation]
    columns = indices_within(operation.coordinates(1), tile[node.target][1])
    rows = (own_rows(node, operation, each) for each in slices) if columns and blocks else ()
    return [Piece((ys, columns), (unpooled, pixels)) for ys, unpooled in rows if ys]


def _load(
    transfers: Transfers, reader: Operation, work: list[Piece], sources: list[Buffer]
) -> None:
    for piece, buffer in product(work, sources):
        transfers.load(buffer, reader.needs(buffer.tensor, 0, piece.pixels[0]).stop, reader.index)


def _complete(node: Node, tile: Tile, slices: list[range]) -> list[int]:
    """Returns the row up to which a node's target is complete after each of these slices."""
    if not node.averages:
        return [each.stop for each in slices]
    operation = node.operations[0]
    summed = slices[-1].stop, tile[operation][1].stop
    return [1] if summed == tuple(pool.size for pool in operation.pools) else []
