"""Turns the chosen segments into the descriptor table."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, groupby, product

from hw.spec.config import Config
from hw.spec.registers import COUNTER_SLOTS
from sw.network.program import Span
from sw.schedule.emission import buffers
from sw.schedule.emission.buffers import DATA_CELL_BYTES, Buffer
from sw.schedule.emission.constant_loader import ConstantLoader, ring_sizes
from sw.schedule.emission.constants import Constants
from sw.schedule.emission.convolution import Piece, PoolMemory, describe, pieces, target_region
from sw.schedule.emission.table import DescriptorTable, Memory
from sw.schedule.emission.wavefront import slices
from sw.schedule.lowering.geometry import Box
from sw.schedule.lowering.operations import BLOCKS, Operation, Tensor
from sw.schedule.search.cuts import Key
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
        sizes = {
            Memory.SCRATCHPAD: config.buffers.scratchpad_words,
            Memory.DATA: memory_map.data_bytes // DATA_CELL_BYTES,
        }
        self.table = DescriptorTable(sizes | ring_sizes(config))
        self._loader = ConstantLoader(config, self.table)
        self._pool_memory = PoolMemory()
        self._slots_opened: set[int] = set()
        #: Where each operation's input and output lie.
        self.tensors: dict[Operation, tuple[Span, Span]] = {}

    def emit(self, segment: Segment) -> None:
        """For each tile, loads the inputs that changed, runs the nodes and stores the output."""
        tiling, target = segment.tiling, segment.tiling.nodes[-1].target
        made = {node.target for node in tiling.nodes}
        readers = {s: op for op in reversed(tiling.plans) for s in op.sources if s not in made}
        addresses = {tensor: cycle(each) for tensor, each in tiling.buffers.items()}
        held = {t: Buffer(t, words.start, t.region) for t, words in segment.resident.items()}

        before: dict[Key, Box] = {}
        for _, tiles in groupby(tiling.tiles(), key=lambda tile: tile[target]):
            for tile in tiles:
                moved = [key for key, box in tile.items() if before.get(key) != box]
                before = tile
                for tensor in (tensor for tensor in addresses if tensor in moved):
                    held[tensor] = Buffer(tensor, next(addresses[tensor]), tile[tensor])
                    if tensor in readers and all(tile[tensor]):
                        self._load(held[tensor], readers[tensor])
                for operation, outputs in slices(tiling, tile):
                    if all(outputs) and (operation in moved or operation.target in moved):
                        self._run(tiling.plans[operation], outputs, tile[operation], held)
            if target in addresses:
                self._store(held[target], tiling.nodes[-1].operations[-1])

    def _load(self, buffer: Buffer, owner: Operation) -> None:
        for load in buffers.loads(buffer, self._offsets[buffer.tensor.stored], self._config):
            in_ddr, on_chip = buffers.accesses(load)
            self.table.add(load, owner.index, reads=[in_ddr], writes=[on_chip])

    def _store(self, buffer: Buffer, owner: Operation) -> None:
        for store in buffers.stores(buffer, self._offsets[buffer.tensor], self._config):
            in_ddr, on_chip = buffers.accesses(store)
            self.table.add(store, owner.index, reads=[on_chip], writes=[in_ddr])

    def _run(self, plan: Plan, outputs: Box, within: Box, held: Mapping[Tensor, Buffer]) -> None:
        """Computes `outputs`. An average is cut by `within`, the tile's pixels before pooling."""
        operation, (rows, columns, blocks) = plan.operation, outputs
        if operation not in self.tensors:
            self.tensors[operation] = (
                self._span(held[operation.source], 0),
                self._span(held[operation.target], operation.destination.first_block),
            )
        for chunk in plan.chunks(blocks):
            tile_pieces = pieces(plan, chunk, (rows, columns), within[:2])
            shortened = [self._pool_memory.shorten(operation, chunk, each) for each in tile_pieces]
            self._convolve(plan, chunk, shortened, held)

    def _convolve(
        self, plan: Plan, chunk: Chunk, tile_pieces: list[Piece], held: Mapping[Tensor, Buffer]
    ) -> None:
        operation, loader = plan.operation, self._loader
        owner, slot = operation.index, min(operation.index, COUNTER_SLOTS - 1)
        blocks = operation.coordinates(BLOCKS)[chunk.blocks.start : chunk.blocks.stop]
        loads = zip(chunk.parts, self._constants.descriptors(plan, chunk), strict=True)
        lookup = self._constants.activation_table(plan, chunk)

        for piece, (part, load) in product(tile_pieces, loads):
            addresses, reads = loader.weights(load, plan.engine, owner)
            conv = describe(plan, chunk, part, piece, held)
            conv.weight_address, conv.bias_address, conv.scale_address = addresses
            conv.layer, conv.opens_layer = slot, slot not in self._slots_opened
            self._slots_opened.add(slot)
            if lookup:
                conv.table_address, slots = loader.tables(lookup, plan.engine, owner)
                reads += slots
            for source in operation.sources:
                ys, xs = (operation.needs(source, axis, piece.pixels[axis]) for axis in range(2))
                reads.append(held[source].access((ys, xs, part.blocks)))
            written = held[operation.target].access(
                (*target_region(operation, piece.outputs), blocks)
            )
            self.table.add(conv, owner, reads=reads, writes=[] if conv.suspend else [written])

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
