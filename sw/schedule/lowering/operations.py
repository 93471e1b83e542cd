"""A network in the hardware's terms: words, blocks of channels and windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hw.spec.tables import can_pack
from sw.layers.windows import ceil_div
from sw.network.quantized import FusedGlobalAverage, QuantizedConv
from sw.schedule.lowering.geometry import Box, Region, Window

#: The index of the axis of blocks. Axis 0 is rows, and axis 1 is columns.
BLOCKS = 2


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor as it is stored: by row, then block of channels, then column."""

    name: str
    size: tuple[int, int]
    slots: tuple[int, ...]  #: The stored position of each channel.
    block_channels: int  #: The array's width, or fewer for a packed input.
    pad_bytes: bytes  #: What padding reads as: the zero points, as a `Load` repeats them.
    pixel_words: int = 1  #: 2 for a 16-bit tensor.
    fold: "Fold | None" = None
    #: Unused pixels after each row in DDR. Only a packed network input may have them.
    spare_columns: int = 0

    @cached_property
    def blocks(self) -> int:
        return self.slots[-1] // self.block_channels + 1

    @cached_property
    def region(self) -> Box:
        return range(self.size[0]), range(self.size[1]), range(self.blocks)

    @cached_property
    def stored(self) -> "Tensor":
        """The tensor that lies in DDR: this one, or the image that it folds."""
        return self.fold.image if self.fold else self

    @cached_property
    def word_stride(self) -> int:
        """Bytes in DDR from one word to the next. A folded image's words overlap."""
        return self.fold.stride * self.stored.block_channels if self.fold else self.block_channels

    @cached_property
    def all_words(self) -> int:
        return self.words(*self.size, self.blocks)

    @cached_property
    def ddr_size(self) -> tuple[int, int]:
        """Rows and columns in DDR."""
        return self.size[0], self.size[1] + self.spare_columns

    def words(self, height: int, width: int, blocks: int) -> int:
        return height * width * blocks * self.pixel_words


@dataclass(frozen=True)
class Fold:
    """How a packed image is read as words: word `i` holds its pixels from `i * stride - left` on.

    The words include the layer's padding on all sides, since that may differ in each channel.
    """

    image: Tensor
    stride: int
    top: int
    left: int


@dataclass(frozen=True)
class Destination:
    """The part of a tensor that one operation writes. A concatenation has several."""

    first_block: int
    coordinates: Region  #: The tensor's row, and column, for each of the operation's.
    split: str  #: See `LayerEntry.split`.


@dataclass(frozen=True, eq=False)
class Operation:
    """One computed layer as the core runs it. Pairs are for rows and then columns.

    An element-wise sum or product is a depthwise 1x1 convolution of `source` and `second`.
    """

    index: int
    layer: QuantizedConv
    source: Tensor
    second: Tensor | None
    product: bool  #: Multiplies `source` by `second`, rather than adding them.
    target: Tensor
    destination: Destination
    weights: NDArray[np.int8]
    groups: int
    #: [sum, channel], for inputs less `CODE_OFFSET`. A product has two sums.
    bias: NDArray[np.int64]
    windows: tuple[Window, Window]
    pools: tuple[Window, Window]
    #: Whether no sum can need clipping, and its output is 8-bit pixels. Winograd and the depthwise
    #: engine both require that.
    narrow: bool

    @cached_property
    def blocks(self) -> int:
        return ceil_div(len(self.weights), self.target.block_channels)

    @cached_property
    def padded(self) -> bool:
        return max(self.layer.padding) > 0 and not self.source.fold

    @cached_property
    def average(self) -> bool:
        return isinstance(self.layer.pool, FusedGlobalAverage)

    @cached_property
    def has_channel_tables(self) -> bool:
        """Whether each block of channels needs its own activation tables to be loaded."""
        return self.layer.tables is not None and len(self.layer.tables) > 1

    @cached_property
    def packs_tables(self) -> bool:
        return self.layer.tables is not None and can_pack(self.layer.tables)

    @cached_property
    def output_cycles(self) -> int:
        """Cycles that the output stage spends on each vector."""
        return 2 if self.product else self.target.pixel_words

    @cached_property
    def channelwise(self) -> bool:
        """Whether each output channel reads only its own slot: depthwise or element-wise."""
        outputs, inputs = self.weights.shape[:2]
        return (self.groups, inputs, self.source.slots[-1]) == (
            outputs,
            len(self.sources),
            outputs - 1,
        )

    @cached_property
    def sources(self) -> list[Tensor]:
        return [self.source, self.second] if self.second else [self.source]

    def coordinates(self, axis: int) -> range:
        """The target's row, column or block for each of this operation's."""
        first = self.destination.first_block
        return (
            range(first, first + self.blocks)
            if axis == BLOCKS
            else self.destination.coordinates[axis]
        )

    def needs(self, source: Tensor, axis: int, outputs: range) -> range:
        """The rows, columns or blocks of a source that `outputs`, before pooling, depend on."""
        if not outputs:
            return range(0)
        if axis == BLOCKS:
            return self.input_blocks(outputs)
        if source.size == (1, 1):
            return range(1)
        window = self.windows[axis]
        inputs = window.inputs(outputs)
        skips_rows = axis == 0 and window.kernel == 1 and not self.padded and len(inputs) > 1
        return inputs[:: window.stride] if skips_rows else inputs

    def input_blocks(self, blocks: range) -> range:
        """The source's blocks that these output blocks have weights for."""
        firsts, lasts = (each[blocks.start : blocks.stop] for each in self._input_spans)
        return range(min(firsts), max(lasts) + 1)

    def most_input_blocks(self, blocks: int) -> int:
        """For any run of this many output blocks."""
        firsts, lasts = (sliding_window_view(each, blocks) for each in self._input_spans)
        return int((lasts.max(axis=1) - firsts.min(axis=1)).max()) + 1

    @cached_property
    def _input_spans(self) -> tuple[list[int], list[int]]:
        """The first and the last input block with a weight, for each output block."""
        if self.channelwise:
            return list(range(self.blocks)), list(range(self.blocks))
        width, (outputs, inputs) = self.target.block_channels, self.weights.shape[:2]
        blocks = np.reshape(self.source.slots, (self.groups, inputs)).astype(np.int32) // width
        blocks = np.repeat(blocks, outputs // self.groups, axis=0)
        used, starts = self.weights.any(axis=(2, 3)), np.arange(0, outputs, width)
        firsts = np.minimum.reduceat(blocks.min(axis=1, where=used, initial=blocks.max()), starts)
        lasts = np.maximum.reduceat(blocks.max(axis=1, where=used, initial=0), starts)
        # A block with no weights at all reads the first input block of its group.
        firsts, lasts = (
            np.where(firsts > lasts, blocks[starts, 0], each) for each in (firsts, lasts)
        )
        return firsts.tolist(), lasts.tolist()


@dataclass(frozen=True, eq=False)
class Node:
    """The operations that together write one tensor: one, or the inputs of a concatenation."""

    target: Tensor
    operations: tuple[Operation, ...]

    @cached_property
    def sources(self) -> list[Tensor]:
        return list(dict.fromkeys(each for op in self.operations for each in op.sources))

    @cached_property
    def averages(self) -> bool:
        """Whether all its operations are global averages, of the same pixels."""
        return all(op.average and op.pools == self.operations[0].pools for op in self.operations)


@dataclass(frozen=True)
class LoweredGraph:
    """Nodes in the order in which they run, with the graph's inputs and outputs by name."""

    nodes: tuple[Node, ...]
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    @cached_property
    def operations(self) -> list[Operation]:
        return [operation for node in self.nodes for operation in node.operations]
