"""The descriptor table: the program that the core runs.

Each descriptor goes to one of five engines. An engine runs its own descriptors in order, and the
engines run side by side. Only the `after_*` fields make one engine wait for another.

Scratchpad addresses count words and wrap at `ADDRESS_BITS`. The word for a row, a block of
channels and a column is at `address + row * row_stride + block * block_stride + column`.
"""

from dataclasses import Field, dataclass, field, fields
from enum import IntEnum
from typing import Any, ClassVar

from hw.spec.registers import COUNTER_SLOTS

DESCRIPTOR_BYTES = 64
KIND_BITS = 3
#: Of a count of descriptors.
SEQUENCE_BITS = 20
#: Of a scratchpad address.
ADDRESS_BITS = 16
#: Of a row or column within one descriptor.
COORDINATE_BITS = 12
#: Of an address in the weight, patch, bias or pooling memory.
BUFFER_BITS = 12
#: Of the index of an output block within one descriptor.
OUTPUT_BLOCK_BITS = 4
SCALE_ADDRESS_BITS = 6
#: Of a slot in the memory of activation tables. A slot holds the tables of one block.
TABLE_ADDRESS_BITS = 3
#: The length of a `Load`'s padding pattern: a whole number of pixels of 1, 2, 3 or 4 channels.
PADDING_BYTES = 12
#: Words that hold one 32-bit value for each channel of a block.
PARAMETER_WORDS = 4
#: A scale entry has two such values for each channel in turn:
#: the multiplier with its shift, and the negative multiplier.
SCALE_WORDS = 2 * PARAMETER_WORDS
#: An activation table has a word for each code, with a byte for each channel of a block.
TABLE_WORDS = 256
#: Descriptors that can wait for each engine.
QUEUE_DEPTH = 32


class Kind(IntEnum):
    """The engine that runs a descriptor. Zero is unused, so cleared memory is never valid."""

    WEIGHTS = 1
    LOAD = 2
    CONV = 3
    STORE = 4
    DEPTHWISE = 5


def number(bits: int, doc: str) -> Any:
    """Declares a descriptor field that holds 0 to `2**bits - 1`."""
    return field(default=0, metadata={"bits": bits, "least": 0, "doc": doc})


def count(bits: int, doc: str) -> Any:
    """Declares a field that holds 1 to `2**bits`. It is stored less one, as a loop's last index."""
    return field(default=1, metadata={"bits": bits, "least": 1, "doc": doc})


@dataclass
class Descriptor:
    """The fields that every kind of descriptor begins with."""

    kind: ClassVar[Kind]

    after_weights: int = number(SEQUENCE_BITS, "Weights descriptors that must have finished")
    after_loads: int = number(SEQUENCE_BITS, "Load descriptors that must have finished")
    after_convs: int = number(SEQUENCE_BITS, "Conv descriptors that must have finished")
    after_stores: int = number(SEQUENCE_BITS, "Store descriptors that must have finished")
    after_depthwise: int = number(SEQUENCE_BITS, "Depthwise descriptors that must have finished")
    layer: int = number(
        (COUNTER_SLOTS - 1).bit_length(),
        "The slot of the layer counters that a Conv's or Depthwise's cycles are added to",
    )


WAIT_FIELDS = {
    Kind.WEIGHTS: "after_weights",
    Kind.LOAD: "after_loads",
    Kind.CONV: "after_convs",
    Kind.STORE: "after_stores",
    Kind.DEPTHWISE: "after_depthwise",
}


@dataclass
class Weights(Descriptor):
    """Copies scales, then biases, then weights from the constants buffer into their memories."""

    kind = Kind.WEIGHTS

    offset: int = number(32, "Byte offset of the even beats in the constants buffer")
    odd_offset: int = number(32, "Byte offset of the odd beats")
    length: int = count(24, "Bytes at each offset")
    depthwise: int = number(1, "Write the depthwise engine's memories; a matrix has three rows")
    activation_table: int = number(1, "Copy activation tables instead")
    packed: int = number(1, "The tables come as four-bit differences")
    table_address: int = number(TABLE_ADDRESS_BITS, "First slot of the table memory")
    tables: int = count(TABLE_ADDRESS_BITS, "Slots of activation tables")
    scale_address: int = number(SCALE_ADDRESS_BITS, "First entry of the scale memory")
    scales: int = count(OUTPUT_BLOCK_BITS, "Scale entries, one for each output block")
    bias_address: int = number(BUFFER_BITS, "First entry of the bias memory")
    biases: int = count(BUFFER_BITS, "Bias entries")
    weight_address: int = number(BUFFER_BITS, "First step of the weight memory")
    diagonal: int = number(1, "A matrix comes as one word: its diagonal")
    matrices: int = count(BUFFER_BITS, "Matrices of weights, or of 3x3 kernels under Winograd")
    algorithm: int = number(2, "0 direct, 1 F(2x2,3x3), 2 F(4x4,3x3)")


@dataclass
class Transfer(Descriptor):
    """The fields that loads and stores share: rows in the data buffer, words in the scratchpad."""

    offset: int = number(32, "Byte offset of the first row in the data buffer")
    stride: int = number(32, "Bytes from one row to the next in the data buffer")
    length: int = count(24, "Bytes that the bus moves for each row")
    rows: int = count(ADDRESS_BITS, "Rows")
    words: int = count(ADDRESS_BITS, "Scratchpad words for each row")
    address: int = number(ADDRESS_BITS, "First scratchpad word; the rest follow without gaps")


@dataclass
class Load(Transfer):
    """Copies rows from the data buffer to the scratchpad.

    Words may overlap in the source, which folds a row of a thin layer's kernel into one word.
    `length` must be `(words - 1) * word_stride + word_bytes + 1`.
    """

    kind = Kind.LOAD

    word_stride: int = number(6, "Bytes from one word to the next, at most a word")
    valid_start: int = number(12, "Bytes of each row before this one are replaced by padding")
    valid_end: int = number(22, "Bytes of each row from this one on are replaced too")
    padding: int = number(8 * PADDING_BYTES, "Padding bytes, repeated across the word")


@dataclass
class Store(Transfer):
    """Copies whole words from the scratchpad to rows of the data buffer."""

    kind = Kind.STORE


@dataclass
class Conv(Descriptor):
    """Convolves, rescales and pools a region of the scratchpad into another.

    An item is an output pixel, or a tile of them under Winograd. Items are taken in raster order,
    in bundles of one item for each lane. An element-wise layer reads its two tensors as the even
    and the odd input block.
    """

    kind = Kind.CONV

    opens_layer: int = number(1, "Overwrite the layer's counters rather than add to them")
    algorithm: int = number(2, "0 direct, 1 F(2x2,3x3), 2 F(4x4,3x3)")
    channelwise: int = number(1, "Each output block has patches of its own, and a single bias")
    columns: int = count(COORDINATE_BITS, "Items in a row")
    lead: int = number(2, "Items that begin each row and give no output; Depthwise only")
    bundles: int = count(ADDRESS_BITS, "Bundles of items")
    last_lanes: int = count(3, "Items in the last bundle")

    input_address: int = number(ADDRESS_BITS, "The first item's first word, even if it is padding")
    input_row_stride: int = number(ADDRESS_BITS, "Words from one pixel's inputs to the next row's")
    tap_row_stride: int = number(ADDRESS_BITS, "Words from one row of taps to the next")
    input_block_stride: int = number(ADDRESS_BITS, "Words from one input block to the next")
    odd_row_stride: int = number(ADDRESS_BITS, "The input_row_stride of odd input blocks")
    even_patch_stride: int = number(ADDRESS_BITS, "Words between channelwise blocks' patches")
    odd_patch_stride: int = number(ADDRESS_BITS, "The same for odd input blocks")
    odd_broadcast: int = number(1, "Odd input blocks are one pixel, used everywhere")
    input_height: int = number(COORDINATE_BITS, "Rows beyond these are padding")
    input_width: int = number(COORDINATE_BITS, "Columns beyond these are padding")
    pad_code: int = number(8, "What padding reads as, in every channel")
    pad_top: int = number(8, "Rows of padding above the input")
    pad_left: int = number(8, "Columns of padding left of the input")
    kernel_height: int = count(5, "Rows of taps; under Winograd a tap is a 3x3 kernel")
    kernel_width: int = count(5, "Columns of taps")
    stride_y: int = number(6, "Input rows from one item to the next")
    stride_x: int = number(6, "Input columns from one item to the next")
    dilation_y: int = number(6, "Input rows from one tap to the next")
    dilation_x: int = number(6, "Input columns from one tap to the next")

    depth: int = count(BUFFER_BITS, "Input blocks times taps")
    output_blocks: int = count(OUTPUT_BLOCK_BITS, "Blocks of output channels")
    weight_address: int = number(BUFFER_BITS, "First step of the weight memory")
    bias_address: int = number(BUFFER_BITS, "First entry of the bias memory")
    scale_address: int = number(SCALE_ADDRESS_BITS, "First entry of the scale memory")
    resume: int = number(1, "Start from partial sums, from the bias memory's end downwards")
    suspend: int = number(1, "Leave partial sums there, and write no output")

    relu: int = number(1, "Clamp sums at zero")
    product: int = number(1, "Multiply the two input blocks' terms; direct only")
    activation_table: int = number(1, "Look codes up in the activation table")
    table_address: int = number(TABLE_ADDRESS_BITS, "First slot of the table memory")
    channel_tables: int = number(1, "Each output block has a slot of its own")
    zero_point: int = number(8, "The output's zero point")
    wide: int = number(1, "16-bit output, two words for each pixel; direct only")
    average: int = number(1, "Sum over all pixels; direct only")
    average_more: int = number(1, "Add to the sums that the last averaging descriptor left")
    height: int = count(COORDINATE_BITS, "Rows before pooling")
    width: int = count(COORDINATE_BITS, "Columns before pooling")
    pool_y_halve: int = number(1, "Pooling stride is 2, not 1")
    pool_y_overlap: int = number(1, "Pooling kernel is one more than the stride")
    pool_y_pad: int = number(2, "Rows of the first pooling window that lie above row 0")
    pool_y_void: int = number(1, "The last row is padding")
    pool_y_resume: int = number(1, "Those rows' maxima are in the pooling memory")
    pool_x_halve: int = number(1, "The same as pool_y_halve, for columns")
    pool_x_overlap: int = number(1, "The same as pool_y_overlap, for columns")
    pool_x_pad: int = number(2, "The same as pool_y_pad, for columns")
    pool_x_void: int = number(1, "The same as pool_y_void, for columns")
    pool_block_stride: int = number(BUFFER_BITS, "Columns after pooling")
    output_address: int = number(ADDRESS_BITS, "The output word at row 0, block 0, column 0")
    output_row_stride: int = number(ADDRESS_BITS, "Words from one output row to the next")
    output_block_stride: int = number(ADDRESS_BITS, "Words from one output block to the next")
    output_column_stride: int = number(7, "Words from one output column to the next")


@dataclass
class Depthwise(Conv):
    """A channelwise `Conv` for the depthwise engine, which runs beside the array.

    A tap is three weights in a row. They multiply the word of an item and those of the two items
    before it, so each row begins with `lead` items that only bring inputs. The engine has no
    Winograd, partial sums, pooling or 16-bit output, so their fields must be zero.
    """

    kind = Kind.DEPTHWISE


DESCRIPTOR_TYPES = {each.kind: each for each in (Weights, Load, Conv, Store, Depthwise)}


@dataclass(frozen=True)
class BitField:
    """Where a field lies in an encoded descriptor. `least` is the value that is stored as zero."""

    name: str
    offset: int
    bits: int
    least: int

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1


def _place_fields(descriptor_type: type[Descriptor]) -> dict[str, BitField]:
    """Fields lie in the order of their definition, after the kind, from the lowest bit up."""
    placed, offset = {}, KIND_BITS
    each: Field[int]
    for each in fields(descriptor_type):
        bits, least = each.metadata["bits"], each.metadata["least"]
        placed[each.name] = BitField(each.name, offset, bits, least)
        offset += bits
    return placed


_BIT_FIELDS = {kind: _place_fields(each) for kind, each in DESCRIPTOR_TYPES.items()}


def bit_fields(descriptor_type: type[Descriptor]) -> dict[str, BitField]:
    return _BIT_FIELDS[descriptor_type.kind]


def encode(descriptor: Descriptor) -> bytes:
    packed = int(descriptor.kind)
    for each in bit_fields(type(descriptor)).values():
        value = int(getattr(descriptor, each.name))
        if not each.least <= value <= each.most:
            raise ValueError(f"{each.name} must be from {each.least} to {each.most}, not {value}")
        packed |= (value - each.least) << each.offset
    return packed.to_bytes(DESCRIPTOR_BYTES, "little")


def decode_table(table: bytes) -> list[Descriptor]:
    starts = range(0, len(table), DESCRIPTOR_BYTES)
    return [decode(table[start : start + DESCRIPTOR_BYTES]) for start in starts]


def decode(encoded: bytes) -> Descriptor:
    packed = int.from_bytes(encoded, "little")
    descriptor_type = DESCRIPTOR_TYPES[Kind(packed % (1 << KIND_BITS))]
    return descriptor_type(
        **{
            each.name: (packed >> each.offset) % (1 << each.bits) + each.least
            for each in bit_fields(descriptor_type).values()
        }
    )
