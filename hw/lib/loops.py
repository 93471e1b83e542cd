"""Counters that nest like `for` loops."""

from amaranth import Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.tracer import get_var_name


class Loop:
    """A counter from zero to `final`, which moves on each `advance` and then wraps to zero.

    `first` and `last` are high at the two ends of `index`, and `done` pulses as it wraps. To nest
    loops, advance the outer one with the inner one's `done`.
    """

    def __init__(
        self, m: Module, final: ValueLike, advance: ValueLike, *, cut: ValueLike = 0
    ) -> None:
        """`cut` ends the loop early, by making the present iteration the last."""
        final = Value.cast(final)
        self._m = m
        self.advance = advance
        self.index = Signal(max(1, len(final)), name=get_var_name(default="index"))
        self.first = self.index == 0
        self.last = (self.index == final) | cut
        self.done = advance & self.last
        self._step(self.index, 1)

    def offset(self, stride: ValueLike, bits: int) -> Signal:
        """Returns `index * stride`, by repeated addition, so that it needs no multiplier."""
        offset = Signal(bits, name=get_var_name(default="offset"))
        self._step(offset, stride)
        return offset

    def _step(self, counter: Signal, stride: ValueLike) -> None:
        # With the zero outside the enable, it takes the flip-flops' reset pin and no LUT.
        with self._m.If(self.done):
            self._m.d.sync += counter.eq(0)
        with self._m.Elif(self.advance):
            self._m.d.sync += counter.eq(counter + stride)


def tally(m: Module, bits: int, *, up: ValueLike, down: ValueLike) -> Signal:
    """Returns an up-down counter, such as the number of entries in a queue."""
    level = Signal(bits, name=get_var_name(default="level"))
    with m.If(up ^ down):
        m.d.sync += level.eq(level - Mux(up, -1, 1))
    return level
