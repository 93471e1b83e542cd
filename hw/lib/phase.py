"""Shares logic in the array's clock between the two halves of a core cycle."""

from collections import Counter
from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value

from hw.lib.pipeline import FAST_LOADS_PER_COPY, private_register, register

ARRAY_DOMAIN = "array"


class Phases:
    """Tells apart the `ratio` array cycles of a core cycle, for the logic in module `m`.

    With a `ratio` of 1 there is no array clock, and `domain` is the core's.
    """

    def __init__(self, m: Module, ratio: int) -> None:
        self.domain = ARRAY_DOMAIN if ratio == 2 else "sync"
        self._m = m
        self._newest_copies: dict[int, Value] = {}
        self._loads: Counter[int] = Counter()

    def first_half(self, loads: int) -> Value:
        """Returns a signal for `loads` inputs that is high in the first half of a core cycle."""
        return self._copy(2, loads)

    def second_half(self, loads: int) -> Value:
        """Returns a signal for `loads` inputs that is high in the second half of a core cycle."""
        return self._copy(3, loads)

    def alternate(self, values: Sequence[Value]) -> Value:
        """Returns `values[k]` during array cycle `k` of each core cycle, with no register."""
        if len(values) == 1:
            return values[0]
        first, second = values
        return Mux(self.second_half(max(len(first), len(second))), second, first)

    def masked(self, values: Sequence[Value]) -> list[Value]:
        """Returns each `values[k]` during array cycle `k` of a core cycle, and zero in the other.

        A register that takes one of these needs no LUT, as its reset pin makes the zero.
        """
        if len(values) == 1:
            return list(values)
        first, second = values
        return [
            Mux(self.second_half(len(first)), 0, first),
            Mux(self.first_half(len(second)), 0, second),
        ]

    def _copy(self, level: int, loads: int) -> Value:
        """Returns a register at `level` of a tree of copies, which grows as it is loaded.

        Each level is an array cycle later than the one before, and so is its inverse.
        """
        if level not in self._newest_copies or self._loads[level] + loads > FAST_LOADS_PER_COPY:
            source = self._copy(level - 1, 1) if level > 1 else self._core_edge()
            copy = private_register(self._m, source, name="phase", domain=self.domain)
            self._newest_copies[level], self._loads[level] = copy, 0
        self._loads[level] += loads
        return self._newest_copies[level]

    def _core_edge(self) -> Value:
        """Returns a signal that is high for the array cycle after each edge of the core's clock."""
        toggle = Signal(reset_less=True)
        self._m.d.sync += toggle.eq(~toggle)
        return toggle ^ register(self._m, toggle, domain=self.domain)
