"""Regions of tensors in the scratchpad, and their transfers to and from DDR."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import or_

from hw.spec.config import Config
from hw.spec.descriptors import Load, Store, Transfer, bit_fields
from sw.schedule.emission.footprints import Cells, Footprint, cells
from sw.schedule.lowering.geometry import Box, indices_within
from sw.schedule.lowering.operations import Fold, Tensor

#: The `valid_end` of a load that pads nothing.
_ALL_VALID = bit_fields(Load)["valid_end"].most


@dataclass(frozen=True)
class Buffer:
    """A region of a tensor in the scratchpad, packed without gaps even if it skips rows."""

    tensor: Tensor
    address: int
    region: Box

    @cached_property
    def block_stride(self) -> int:
        return len(self.region[1]) * self.tensor.pixel_words

    @cached_property
    def row_stride(self) -> int:
        return self.block_stride * len(self.region[2])

    def word(self, row: int, column: int, block: int) -> int:
        rows, columns, blocks = self.region
        return (
            self.address
            + (row - rows.start) // rows.step * self.row_stride
            + (block - blocks.start) * self.block_stride
            + (column - columns.start) * self.tensor.pixel_words
        )

    def rows(self, start: int, stop: int) -> "Buffer":
        """Returns the part that has these of its rows, counted from its first."""
        rows, columns, blocks = self.region
        address = self.address + start * self.row_stride
        return Buffer(self.tensor, address, (rows[start:stop], columns, blocks))

    def cells(self, box: Box) -> Cells:
        """Returns the scratchpad words that hold `box`."""
        (rows, columns, blocks), pixel = box, self.tensor.pixel_words
        return _pattern(
            pixel,
            (len(columns), columns.step * pixel),
            (len(blocks), self.block_stride),
            (len(rows), rows.step // self.region[0].step * self.row_stride),
        ) << self.word(rows.start, columns.start, blocks.start)


@lru_cache(maxsize=1024)
def _pattern(words: int, *dimensions: tuple[int, int]) -> Cells:
    """Repeats a run of `words` along each dimension, which is a count and a stride."""
    pattern = cells(0, words)
    for count, stride in dimensions:
        pattern = reduce(or_, (pattern << index * stride for index in range(count)), 0)
    return pattern


def loads(buffer: Buffer, offset: int, config: Config) -> list[Load]:
    """Returns the descriptors that load `buffer` from its tensor, which is at `offset` in DDR."""
    if buffer.tensor.fold:
        found = list(_folding_loads(buffer, buffer.tensor.fold, offset))
    else:
        found = [
            Load(**vars(each), word_stride=config.word_bytes, valid_end=_ALL_VALID)
            for each in _transfers(buffer, offset, config)
        ]
    for each in found:
        each.length = (each.words - 1) * each.word_stride + config.word_bytes + 1
    return found


def stores(buffer: Buffer, offset: int, config: Config) -> list[Store]:
    return [Store(**vars(each)) for each in _transfers(buffer, offset, config)]


def footprint(transfer: Transfer) -> Footprint:
    words = cells(transfer.address, transfer.rows * transfer.words)
    end = transfer.offset + (transfer.rows - 1) * transfer.stride + transfer.length
    if isinstance(transfer, Store):
        return Footprint(transfer.kind, reads=words, data=range(transfer.offset, end))
    # A load fetches one byte that it does not use.
    return Footprint(transfer.kind, writes=words, data=range(transfer.offset, end - 1))


def _folding_loads(buffer: Buffer, fold: Fold, offset: int) -> Iterator[Load]:
    """Yields a load of the image's rows, and one for any rows of padding above or below them."""
    rows, columns, _ = buffer.region
    (height, width), channels = fold.image.size, fold.image.block_channels
    start, pitch = (columns.start * fold.stride - fold.left) * channels, fold.image.ddr_size[1]
    real = indices_within(rows, range(fold.top, fold.top + height))
    for span in filter(None, (range(real.start), real, range(real.stop, len(rows)))):
        address = buffer.address + span.start * buffer.row_stride
        load = Load(offset=offset, rows=len(span), words=len(columns), address=address)
        load.padding = int.from_bytes(buffer.tensor.pad_bytes, "little")
        if span is real:
            load.offset += (rows[real.start] - fold.top) * pitch * channels + start
            load.stride, load.word_stride = rows.step * pitch * channels, buffer.tensor.word_stride
            load.valid_start = max(-start, 0)
            load.valid_end = min(max(width * channels - start, 0), _ALL_VALID)
        yield load


def _transfers(buffer: Buffer, offset: int, config: Config) -> Iterator[Transfer]:
    """Covers a buffer's three dimensions with transfers, which have only two.

    Dimensions that are contiguous in DDR are merged. If three remain, each row is a transfer.
    """
    stored, (rows, columns, blocks) = Buffer(buffer.tensor, 0, buffer.tensor.region), buffer.region
    dimensions = [(buffer.block_stride, 1)]
    for count, stride in (
        (len(blocks), stored.block_stride),
        (len(rows), rows.step * stored.row_stride),
    ):
        inner_count, inner_stride = dimensions[-1]
        if stride == inner_count * inner_stride:
            dimensions[-1] = (inner_count * count, inner_stride)
        elif count > 1:
            dimensions.append((count, stride))
    (words, _), (count, stride), (repeats, gap) = (*dimensions, (1, 0), (1, 0))[:3]
    first = stored.word(rows.start, columns.start, blocks.start)
    for repeat in range(repeats):
        yield Transfer(
            offset=offset + (first + repeat * gap) * config.word_bytes,
            stride=stride * config.word_bytes,
            length=words * config.word_bytes,
            rows=count,
            words=words,
            address=buffer.address + repeat * count * words,
        )
