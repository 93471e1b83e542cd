"""Winograd's F(2x2, 3x3) and F(4x4, 3x3) in integers.

For a tile `d` and a kernel `g`, with `I`, `W` and `O` the three matrices of a `Transforms`,

    O @ ((I @ d @ I.T) * (W @ g @ W.T)) @ O.T == correlate(d, g) * odd_gain << GAIN_SHIFT

The usual fractions are moved out of `W`, so nothing is ever rounded. Signs and powers of two are
spread so that F(2x2, 3x3) needs no operand that the F(4x4, 3x3) hardware does not already have.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import WINOGRAD_SUMS_PER_ENTRY

Matrix = tuple[tuple[int, ...], ...]
Role = Literal["input", "weight", "output"]

KERNEL_SIZE = 3
#: Both algorithms scale a sum by this power of two, and F(4x4,3x3) by 9 as well.
GAIN_SHIFT = 6


class Algorithm(IntEnum):
    """How a convolution is computed: directly, by F(2x2,3x3), or by F(4x4,3x3)."""

    DIRECT = 0
    WINOGRAD2 = 1
    WINOGRAD4 = 2

    @cached_property
    def tile(self) -> int:
        """Output pixels along one side of an item."""
        return 1 << self

    @cached_property
    def span(self) -> int:
        """Transformed values along one side of an item."""
        return self.tile + KERNEL_SIZE - 1 if self else 1

    @cached_property
    def positions(self) -> int:
        """Separate sums that make up an item."""
        return self.span**2

    @cached_property
    def line_entries(self) -> int:
        """Entries of the result ring for one line of an item's sums."""
        return -(-self.span // WINOGRAD_SUMS_PER_ENTRY)

    @cached_property
    def entries(self) -> int:
        """The same for the whole item. The drain stage reads one in each cycle."""
        return self.span * self.line_entries


@dataclass(frozen=True)
class Transforms:
    """One algorithm's three matrices, and the odd factor of the gain that they leave in a sum."""

    input: Matrix
    weight: Matrix
    output: Matrix
    odd_gain: int


TRANSFORMS = {
    Algorithm.WINOGRAD2: Transforms(
        input=((-1, 0, 1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, -1, 0, 1)),
        weight=((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, -2)),
        output=((-4, 4, 4, 0), (0, 4, -4, -4)),
        odd_gain=1,
    ),
    Algorithm.WINOGRAD4: Transforms(
        input=(
            (4, 0, -5, 0, 1, 0),
            (0, -4, -4, 1, 1, 0),
            (0, 4, -4, -1, 1, 0),
            (0, -2, -1, 2, 1, 0),
            (0, 2, -1, -2, 1, 0),
            (0, 4, 0, -5, 0, 1),
        ),
        weight=((6, 0, 0), (1, 1, 1), (1, -1, 1), (1, 2, 4), (1, -2, 4), (0, 0, 6)),
        output=(
            (-1, 4, 4, -1, -1, 0),
            (0, 4, -4, -2, 2, 0),
            (0, 4, 4, -4, -4, 0),
            (0, 4, -4, -8, 8, -4),
        ),
        odd_gain=9,
    ),
}


def matrices_for(tiles: Collection[int], role: Role) -> dict[Algorithm, Matrix]:
    """Returns the `role` matrix of each algorithm whose output tile size is in `tiles`."""
    return {a: getattr(each, role) for a, each in TRANSFORMS.items() if a.tile in tiles}


def transformed_bits(tiles: Collection[int], role: Role, bits: int, passes: int = 2) -> int:
    """Returns the width that signed values of `bits` grow to. At `SUM_BITS` they wrap instead."""
    rows = [row for matrix in matrices_for(tiles, role).values() for row in matrix]
    gain = max((sum(map(abs, row)) for row in rows), default=1)
    return min(SUM_BITS, bits + (gain**passes - 1).bit_length())
