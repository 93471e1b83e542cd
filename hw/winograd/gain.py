"""Removes the gain that the integer Winograd matrices leave in a sum."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import add_or_subtract, broadcast, register
from hw.spec import latency
from hw.spec.arithmetic import RESCALE_INPUT_BITS
from hw.spec.config import Config
from hw.spec.winograd import GAIN_SHIFT, Algorithm

_BITS = RESCALE_INPUT_BITS
_CLIP_LATENCY = 2
# (1 - 2**3)(1 + 2**6)(1 + 2**12)(1 + 2**24) is the inverse of 9 modulo 2**48.
_INVERSE_OF_NINE = (-3, 6, 12, 24)


class RemoveGain(wiring.Component):
    """Computes `o = i / 64` under F(2x2,3x3), `i / 576` under F(4x4,3x3), and else `clip(i)`.

    The divisions are exact, so dividing by nine is multiplying by its modular inverse. The compiler
    uses Winograd only where it proves that the quotient fits `RESCALE_INPUT_BITS`.

    Latency is `latency.NARROW + latency.DIVIDE_BY_NINE` in a core with F(4x4,3x3), and two cycles
    in any other. Throughput is one vector in each cycle.

    Members:
        algorithm: The `Algorithm` that made the sums. It must be steady while they pass.
        i: A vector of sums.
        o: The same in `RESCALE_INPUT_BITS`.
    """

    def __init__(self, config: Config) -> None:
        self._tiles = config.winograd
        divides = Algorithm.WINOGRAD4.tile in self._tiles
        self.latency = latency.NARROW + latency.DIVIDE_BY_NINE if divides else _CLIP_LATENCY
        super().__init__(
            {
                "algorithm": In(2),
                "i": In(layouts.sums(config)),
                "o": Out(layouts.vector(config, RESCALE_INPUT_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        directs, ninths = (
            broadcast(m, self.algorithm == each, users=len(self.i), loads_each=3 * _BITS)
            for each in (Algorithm.DIRECT, Algorithm.WINOGRAD4)
        )
        for total, direct, ninth, result in zip(self.i, directs, ninths, self.o, strict=True):
            if not self._tiles:
                m.d.comb += result.eq(_clip(m, total))
                continue
            # Each of the two paths gives zero while the other is in use, so an OR joins them.
            shifted = register(m, Mux(direct, 0, total[GAIN_SHIFT:][:_BITS]))
            if Algorithm.WINOGRAD4.tile in self._tiles:
                clipped = _clip(m, total, enabled=direct)
                m.d.comb += result.eq(_divide_by_nine(m, shifted, enabled=ninth, joined=clipped))
            else:
                m.d.comb += result.eq(_clip(m, total, enabled=direct, joined=shifted))
        return m


def _clip(m: Module, total: Value, *, enabled: ValueLike = 1, joined: ValueLike = 0) -> Value:
    """Returns `total` clipped to `_BITS`, or zero unless `enabled`, two cycles later.

    One register's reset pin makes the lower limit and the next one's set pin the upper, so the
    bits need no multiplexer. `joined` is ORed in between the two.
    """
    sign, top = total[-1], total[_BITS - 1 : -1]
    below, above = sign & ~top.all(), ~sign & top.any()
    floored = Mux(below | (enabled == 0), 0, total[: _BITS - 1])
    value = register(m, Cat(floored, sign & enabled), name="floored", keep=True) | joined
    capped = Mux(register(m, above & enabled, name="above"), -1, value)[: _BITS - 1]
    return register(m, Cat(capped, value[-1]), name="clipped", keep=True)


def _divide_by_nine(m: Module, value: Value, *, enabled: Value, joined: Value) -> Value:
    """Returns `value / 9` if `enabled`, and else `value`, four cycles later.

    `joined` comes a cycle after `value`, and is added in the second adder's own LUTs.
    """
    for stage, factor in enumerate(_INVERSE_OF_NINE):
        place, other = abs(factor), joined if stage == 1 else Const(0, _BITS)
        addend = Mux(enabled, value[: _BITS - place], 0) | other[place:]
        high = add_or_subtract(value[place:], addend, len(addend), subtract=factor < 0)
        value = register(m, Cat(value[:place] | other[:place], high), name="quotient", keep=True)
    return value
