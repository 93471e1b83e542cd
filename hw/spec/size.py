"""Estimates what Yosys will count for a configuration. docs/performance.md gives its errors."""

from collections.abc import Iterator
from dataclasses import astuple
from math import ceil
from typing import NamedTuple

from hw.spec.boards import Resources
from hw.spec.config import PIECE_WORDS, Config, depthwise_weight_style, table_style
from hw.spec.depthwise import ROW_TAPS
from hw.spec.descriptors import PARAMETER_WORDS, TABLE_WORDS
from hw.spec.winograd import transformed_bits

#: Width, depth and cost of each shape of block RAM.
_RAM_SHAPES = ((36, 512, 0.5), (18, 1024, 0.5), (9, 2048, 0.5), (9, 4096, 1.0), (4, 4096, 0.5))
_ULTRA_RAM_BITS = 72
#: The AXI readers that have a block RAM each, and what block RAM holds of a layer's counters.
_READERS, _COUNTER_BITS = 3, 144

#: A weight of the depthwise engine, after `RECODING` is added.
_RECODED_BITS = 9

# LUTs and flip-flops, from the sizes of blocks in synthesis reports.
_CONTROL = (4900, 5300)
#: For each port of the array's gather stage, and of the depthwise engine's.
_ADDRESSING = (250, 435)
_EACH_ACCUMULATOR = {1: (44, 67), 2: (80, 121)}  #: By `Config.sums_per_entry`.
_DEPTHWISE_CONTROL = (680, 750)
# The others are for each channel.
_TRANSFERS = (50, 90)
#: With more than three lanes, choosing one no longer fits in the LUTs of an adder.
_LANE_CHOICE = (64, 0)
_BANK = (17, 17)
_READ_PORT = (4, 17)
_OUTPUT_STAGE = (525, 682)
_DEPTHWISE_LANE = (140, 250)
_DEPTHWISE_OUTPUT_STAGE = (275, 604)
#: For every 256 bytes that are held in LUTs: tables, patches or the depthwise engine's weights.
_LUT_RAM = (53, 14)
#: By the largest Winograd tile. The first is for each port of the gather stage too.
_INPUT_TRANSFORM = {0: (0, 0), 2: (75, 190), 4: (110, 295)}
_OTHER_TRANSFORMS = {0: (0, 0), 2: (485, 950), 4: (533, 1020)}


class _Memories(NamedTuple):
    number: int
    width: int
    depth: int
    style: str  #: As for `hw.lib.ram.Ram`.


def estimate_size(config: Config) -> Resources:
    lut, ff = (sum(count * each[kind] for count, each in _logic(config)) for kind in range(2))
    bram36, uram = 0.0, 0
    for count, width, depth, style in _memories(config):
        if style == "ultra":
            uram += count * ceil(width / _ULTRA_RAM_BITS)
        elif style == "block":
            shapes = (ceil(width / w) * ceil(depth / d) * cost for w, d, cost in _RAM_SHAPES)
            bram36 += count * min(shapes)
    return Resources(config.dsps, bram36, round(lut), round(ff), uram)


def fits(size: Resources, budget: Resources) -> bool:
    return all(used <= most for used, most in zip(astuple(size), astuple(budget), strict=True))


def _operand_bits(config: Config) -> tuple[int, int]:
    tiles = config.winograd
    return transformed_bits(tiles, "input", 8), transformed_bits(tiles, "weight", 8)


def _logic(config: Config) -> Iterator[tuple[float, tuple[float, float]]]:
    """How many there are of each part, and its LUTs and flip-flops."""
    array, buffers, tile = config.array, config.buffers, max(config.winograd, default=0)
    channels, ratio = array.channels, config.clocks.array_ratio
    input_bits, weight_bits = _operand_bits(config)
    yield 1, _CONTROL
    yield array.gather_ports + array.depthwise_lanes, _ADDRESSING
    yield channels, _TRANSFERS
    yield channels * (array.lanes > 3), _LANE_CHOICE
    yield channels * array.banks, _BANK
    yield channels * array.read_ports, _READ_PORT
    yield channels, _OUTPUT_STAGE
    yield channels * array.gather_ports, _INPUT_TRANSFORM[tile]
    yield channels, _OTHER_TRANSFORMS[tile]
    yield array.lanes * (channels + 1), _EACH_ACCUMULATOR[config.sums_per_entry]
    # Beside the array's DSPs: a second adder, then the registers that feed weights and inputs.
    yield array.lanes * (channels + 1) * channels // 2 // ratio * (input_bits + 1), (0.75, 1.4)
    yield channels**2 * weight_bits // 2, (ratio - 1, 6.75)
    yield array.lanes * channels * input_bits, (0, 7)
    if table_style(buffers.table_blocks) == "distributed":
        yield _output_stages(config) * channels * buffers.table_blocks, _LUT_RAM
    if config.patch_style == "distributed":
        yield array.lanes * channels * input_bits / 8 * buffers.patch_steps / 256, _LUT_RAM
    if array.depthwise_lanes:
        yield 1, _DEPTHWISE_CONTROL
        yield channels * array.depthwise_lanes, _DEPTHWISE_LANE
        yield channels, _DEPTHWISE_OUTPUT_STAGE
        if depthwise_weight_style(buffers.depthwise_steps) == "distributed":
            yield channels * ROW_TAPS * buffers.depthwise_steps / 256, _LUT_RAM


def _output_stages(config: Config) -> int:
    return 2 if config.array.depthwise_lanes else 1


def _memories(config: Config) -> Iterator[_Memories]:
    array, buffers, channels = config.array, config.buffers, config.array.channels
    (input_bits, weight_bits), word_bits = _operand_bits(config), 8 * config.word_bytes

    def shared(parts: int, bits: int) -> int:
        """Returns the width of a `SharedRam`, whose parts are whole 9-bit write lanes."""
        return parts * ceil(bits / 9) * 9

    rows = 2 * config.clocks.array_ratio
    deep = [
        (channels // rows, shared(rows, channels * weight_bits), buffers.weight_steps),
        (1, shared(PARAMETER_WORDS, word_bits), buffers.bias_words),
        (1, word_bits, buffers.pool_words),
    ]
    for count, width, depth in deep:
        yield _Memories(count, width, depth, config.ram_style(depth))
    yield _Memories(array.lanes, channels * input_bits, buffers.patch_steps, config.patch_style)
    for depth in config.bank_pieces:
        style = config.ram_style(depth)
        # The bits beyond a whole piece's last 9-bit lane are a memory of their own.
        rest = word_bits % 9 if (depth, style) == (PIECE_WORDS, "block") else 0
        yield from (_Memories(array.banks, bits, depth, style) for bits in (word_bits - rest, rest))
    slots, steps = buffers.table_blocks, buffers.depthwise_steps
    yield _Memories(_output_stages(config) * channels, 8, slots * TABLE_WORDS, table_style(slots))
    if array.depthwise_lanes:
        yield _Memories(ROW_TAPS, channels * _RECODED_BITS, steps, depthwise_weight_style(steps))
    yield _Memories(_READERS, config.ports.data_bits + 1, 512, "block")
    yield _Memories(1, _COUNTER_BITS, 512, "block")
