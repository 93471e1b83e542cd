"""Estimates what Yosys will count for a configuration. docs/performance.md gives its errors."""

from dataclasses import astuple

from hw.spec.boards import Resources
from hw.spec.config import Config
from hw.spec.descriptors import PARAMETER_WORDS
from hw.spec.winograd import transformed_bits
from sw.windows import ceil_div

#: Width, depth and cost of each shape of block RAM.
_RAM_SHAPES = ((36, 512, 0.5), (18, 1024, 0.5), (9, 2048, 0.5), (9, 4096, 1.0))
_SCRATCHPAD_BANK = 4096
_READERS, _COUNTER_BITS = 3, 160

# LUTs and flip-flops, from the sizes of blocks in synthesis reports.
_CONTROL = (5700, 6300)
_EACH_CHANNEL = (630, 560)
_EACH_ACCUMULATOR = (95, 75)
_TRANSFORMS_EACH_CHANNEL = {0: (0, 0), 2: (420, 1150), 4: (760, 1950)}


def estimate_size(config: Config) -> Resources:
    channels, lanes, ratio = config.array.channels, config.array.lanes, config.clocks.array_ratio
    input_bits = transformed_bits(config.winograd, "input", 8)
    weight_bits = transformed_bits(config.winograd, "weight", 8)
    matrix_bits, adder_bits = channels**2 * weight_bits, (config.dsps - channels) * (input_bits + 1)

    counted = (
        (1, _CONTROL),
        (channels, _EACH_CHANNEL),
        (channels, _TRANSFORMS_EACH_CHANNEL[max(config.winograd, default=0)]),
        (lanes * (channels + 1), _EACH_ACCUMULATOR),
        (adder_bits, (1, 1)),
        (matrix_bits // 2, (ratio - 1, 6)),
        (lanes * channels * input_bits, (0, 7)),
    )
    lut, ff = (sum(count * each[kind] for count, each in counted) for kind in range(2))

    buffers, word_bits = config.buffers, 8 * channels
    whole_banks, rest = divmod(buffers.scratchpad_words, _SCRATCHPAD_BANK)
    memories = (
        (channels, channels * weight_bits, buffers.weight_steps),
        (lanes, channels * input_bits, buffers.patch_steps),
        (PARAMETER_WORDS, word_bits, buffers.bias_words),
        (1, word_bits, buffers.pool_words),
        (whole_banks, word_bits, _SCRATCHPAD_BANK),
        (1, word_bits, rest),
        (_READERS, config.ports.data_bits + 1, 512),
        (1, _COUNTER_BITS, 512),
    )
    bram36 = sum(count * _block_rams(width, depth) for count, width, depth in memories)
    return Resources(dsp=config.dsps, bram36=bram36, lut=lut, ff=ff)


def fits(size: Resources, budget: Resources) -> bool:
    return all(used <= most for used, most in zip(astuple(size), astuple(budget), strict=True))


def _block_rams(width: int, depth: int) -> float:
    return min(ceil_div(width, w) * ceil_div(depth, d) * cost for w, d, cost in _RAM_SHAPES)
