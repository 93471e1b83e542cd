"""The sizes and the arithmetic of the depthwise engine.

Its multipliers are made of LUTs. Each weight is recoded as four radix-4 digits,

    weight = d0 + 4 * d1 + 16 * d2 + 64 * d3        d0 to d2 in -1..2, and d3 in -2..2

so that a partial product is the input, twice the input, the complement of either, or zero. Choosing
among those shares a LUT with the adder that takes the result.
"""

from typing import TypeVar

#: Neighbouring items whose inputs one step multiplies: an item's own, and the two before it.
ROW_TAPS = 3
#: The most steps for all output blocks of one bundle. The engine remembers that many inputs.
HISTORY_STEPS = 64
#: Entries of the engine's bias memory, and of its scale memory.
PARAMETER_ENTRIES = 32

DIGITS = 4
#: Adding this to a weight leaves each of `d0 + 1`, `d1 + 1` and `d2 + 1` in two bits, below `d3`.
RECODING = 0b01_01_01
#: A partial product has this many bits. Its sign bit is inverted, so it needs no sign extension.
PARTIAL_BITS = 9
#: Holds the sum of `HISTORY_STEPS` steps. With their offsets, they are unsigned and have 17 bits.
SUM_BITS = 23

Weights = TypeVar("Weights")


def product_offset(weights: Weights) -> Weights:
    """Returns what the engine adds to each `input * weight`. The compiler takes it off the bias.

    `weights` is an integer, or an array of them that is wider than 16 bits. The inverted sign bits
    add a constant, and each complement is one short of a negation.
    """
    recoded = weights + RECODING  # type: ignore[operator]
    negative = [recoded >> 2 * place & 3 == 0 for place in range(DIGITS - 1)] + [recoded < 0]
    return sum(  # type: ignore[return-value]
        (1 << PARTIAL_BITS - 1) - each * 1 << 2 * place for place, each in enumerate(negative)
    )
