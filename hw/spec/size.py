"""Estimates what Yosys will count for a configuration. docs/performance.md gives its errors."""

from collections.abc import Iterator
from dataclasses import astuple
from math import ceil
from typing import NamedTuple

from hw.spec.boards import Resources
from hw.spec.config import PIECE_WORDS, Config
from hw.spec.descriptors import PARAMETER_WORDS
from hw.spec.winograd import transformed_bits

#: Width, depth and cost of each shape of block RAM.
_RAM_SHAPES = ((36, 512, 0.5), (18, 1024, 0.5), (9, 2048, 0.5), (9, 4096, 1.0))
_ULTRA_RAM_BITS = 72
#: The AXI readers that have a block RAM each, and the width of one slot of layer counters.
_READERS, _COUNTER_BITS = 3, 160

# LUTs and flip-flops, from the sizes of blocks in synthesis reports.
_CONTROL = (5200, 6100)
_EACH_READ_PORT = (500, 400)
_EACH_CHANNEL = (620, 580)
_EACH_ACCUMULATOR = (95, 75)
#: For each channel, by the largest tile.
_INPUT_TRANSFORM = {0: (0, 0), 2: (110, 210), 4: (195, 350)}
_OTHER_TRANSFORMS = {0: (0, 0), 2: (310, 940), 4: (590, 1600)}


class _Memories(NamedTuple):
    number: int
    width: int
    depth: int


def estimate_size(config: Config) -> Resources:
    lut, ff = (sum(count * each[kind] for count, each in _logic(config)) for kind in range(2))
    bram36, uram = 0.0, 0
    for count, width, depth in _memories(config):
        if config.ram_style(depth) == "ultra":
            uram += count * ceil(width / _ULTRA_RAM_BITS)
        else:
            shapes = (ceil(width / w) * ceil(depth / d) * cost for w, d, cost in _RAM_SHAPES)
            bram36 += count * min(shapes)
    return Resources(config.dsps, bram36, round(lut), round(ff), uram)


def fits(size: Resources, budget: Resources) -> bool:
    return all(used <= most for used, most in zip(astuple(size), astuple(budget), strict=True))


def _operand_bits(config: Config) -> tuple[int, int]:
    tiles = config.winograd
    return transformed_bits(tiles, "input", 8), transformed_bits(tiles, "weight", 8)


def _logic(config: Config) -> Iterator[tuple[int, tuple[float, float]]]:
    """How many there are of each part, and its LUTs and flip-flops."""
    (channels, lanes, ports), tile = astuple(config.array), max(config.winograd, default=0)
    input_bits, weight_bits = _operand_bits(config)
    yield 1, _CONTROL
    yield ports, _EACH_READ_PORT
    yield channels, _EACH_CHANNEL
    yield channels * ports, _INPUT_TRANSFORM[tile]
    yield channels, _OTHER_TRANSFORMS[tile]
    yield lanes * (channels + 1), _EACH_ACCUMULATOR
    # Beside the array's DSPs: a second adder, then the registers that feed weights and inputs.
    yield (config.dsps - channels) * (input_bits + 1), (1, 1.4)
    yield channels**2 * weight_bits // 2, (config.clocks.array_ratio - 1, 6)
    yield lanes * channels * input_bits, (0, 7)


def _memories(config: Config) -> Iterator[_Memories]:
    channels, ports, buffers = config.array.channels, config.array.read_ports, config.buffers
    (input_bits, weight_bits), word_bits = _operand_bits(config), 8 * config.word_bytes

    def shared(parts: int, bits: int) -> int:
        """Returns the width of a `SharedRam`, whose parts are whole 9-bit write lanes."""
        return parts * ceil(bits / 9) * 9

    rows = 2 * config.clocks.array_ratio
    yield _Memories(channels // rows, shared(rows, channels * weight_bits), buffers.weight_steps)
    yield _Memories(config.array.turns, ports * channels * input_bits, buffers.patch_steps)
    yield _Memories(1, shared(PARAMETER_WORDS, word_bits), buffers.bias_words)
    yield _Memories(1, word_bits, buffers.pool_words)
    whole_banks, rest = divmod(buffers.scratchpad_words, PIECE_WORDS)
    yield _Memories(ports * whole_banks, word_bits, PIECE_WORDS)
    yield _Memories(ports, word_bits, rest)
    yield _Memories(_READERS, config.ports.data_bits + 1, 512)
    yield _Memories(1, _COUNTER_BITS, 512)
