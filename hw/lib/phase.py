"""Shares logic in the array's clock between the two halves of a core cycle."""

from collections.abc import Iterator, Sequence

from amaranth import Module, Mux, Signal, Value

from hw.lib.pipeline import private_register, register

ARRAY_DOMAIN = "array"
#: The inputs on one copy of the phase. A net in the array's clock may have 64 loads.
_LOADS_PER_COPY = 56
#: Copies of the phase in one chain. A chain must settle within the array cycles of a reset.
_CHAIN_LENGTH = 48


class Phases:
    """Tells apart the `ratio` array cycles of a core cycle, for the logic in module `m`.

    With a `ratio` of 1 there is no array clock: `domain` is the core's, and nothing is built.
    """

    def __init__(self, m: Module, ratio: int) -> None:
        self.domain = ARRAY_DOMAIN if ratio == 2 else "sync"
        self._copies = self._make_copies(m)
        self._copy: Value | None = None
        self._loads = 0

    def second_half(self, loads: int) -> Value:
        """Returns a signal for `loads` inputs that is high in the second half of a core cycle."""
        if self._copy is None or self._loads + loads > _LOADS_PER_COPY:
            self._copy, self._loads = next(self._copies), 0
        self._loads += loads
        return self._copy

    def alternate(self, values: Sequence[Value]) -> Value:
        """Returns `values[k]` during array cycle `k` of each core cycle, with no register."""
        if len(values) == 1:
            return values[0]
        first, second = values
        return Mux(self.second_half(max(len(first), len(second))), second, first)

    def _make_copies(self, m: Module) -> Iterator[Value]:
        """The copies form chains of inverters, which settle during reset and no tool can merge."""
        toggle = Signal(reset_less=True)
        m.d.sync += toggle.eq(~toggle)
        source = toggle ^ register(m, toggle, domain=self.domain)
        while True:
            phase = private_register(m, source, name="phase", domain=self.domain)
            for _ in range(_CHAIN_LENGTH):
                yield phase
                phase = register(m, ~phase, domain=self.domain, keep=True)
