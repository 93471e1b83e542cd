"""The multipliers of the depthwise engine."""

from itertools import product

from amaranth import Array, Cat, Const, Module, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import register
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.depthwise import DIGITS, PARTIAL_BITS, ROW_TAPS

#: A weight plus `RECODING`: three digits of two bits, and a signed one of three.
RECODED_BITS = 9
_MOST_PARTIAL = (1 << PARTIAL_BITS) - 1
_STEP_BITS = (ROW_TAPS * sum(_MOST_PARTIAL << 2 * place for place in range(DIGITS))).bit_length()
_ADDERS_PER_CYCLE = ROW_TAPS * DIGITS // latency.DEPTHWISE_ARRAY


class DepthwiseArray(wiring.Component):
    """Filters each channel of a window of items with three weights of its own.

        sums[lane][c] = sum(x[lane + 2 - tap][c] * w[tap][c] + product_offset(w[tap][c]))

    The sum is over the three taps; `hw.spec.depthwise` explains the offset. Each is a chain of
    twelve adders, lowest digits first, so that no adder is much wider than a partial product.

    Latency is `latency.DEPTHWISE_ARRAY`. It takes a step in each cycle, with no flow control.

    Members:
        window: The inputs `x`, by item and then channel.
        weights: `w + RECODING`, by tap and then channel.
        sums: For each lane and channel.
    """

    latency = latency.DEPTHWISE_ARRAY

    def __init__(self, config: Config) -> None:
        lanes, channels = config.array.depthwise_lanes, config.array.channels
        super().__init__(
            {
                "window": In(data.ArrayLayout(layouts.vector(config, 8), lanes + ROW_TAPS - 1)),
                "weights": In(data.ArrayLayout(layouts.vector(config, RECODED_BITS), ROW_TAPS)),
                "sums": Out(_STEP_BITS).array(lanes, channels),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for channel in range(len(self.sums[0])):
            inputs = [_ages(m, word[channel], "input") for word in self.window]
            weights = [_ages(m, row[channel], "weight") for row in self.weights]
            for lane, sums in enumerate(self.sums):
                own = inputs[lane : lane + ROW_TAPS][::-1]
                m.d.comb += sums[channel].eq(_chain(m, own, weights))
        return m


def _ages(m: Module, value: Value, name: str) -> list[Value]:
    """Returns `value` as each cycle of the chain needs it."""
    ages = [value]
    for _ in range(latency.DEPTHWISE_ARRAY - 1):
        ages.append(register(m, ages[-1], name=name, keep=True))
    return ages


def _chain(m: Module, inputs: list[list[Value]], weights: list[list[Value]]) -> Value:
    total: Value = Const(0, 0)
    most = 0
    for adder, (place, tap) in enumerate(product(range(DIGITS), range(ROW_TAPS))):
        age, shift = adder // _ADDERS_PER_CYCLE, 2 * place
        partial = _partial_product(m, inputs[tap][age], weights[tap][age], place)
        most += _MOST_PARTIAL << shift
        high = _add(total[shift:], partial, most.bit_length() - shift) if adder else partial
        total = Cat(total[:shift], high)
        if (adder + 1) % _ADDERS_PER_CYCLE == 0:
            total = register(m, total, name="total", keep=True)
    return total


def _add(total: Value, partial: Value, bits: int) -> Value:
    return (Cat(0, total) - Cat(1, ~partial, Const(-1, bits)))[1:][:bits]


def _partial_product(m: Module, x: Value, weight: Value, place: int) -> Value:
    """Returns `x` times one digit of the weight, less one if that is negative, plus 256."""
    once, twice, chosen = (Signal(signed(PARTIAL_BITS)) for _ in range(3))
    m.d.comb += [once.eq(x), twice.eq(x << 1)]
    if place < DIGITS - 1:
        m.d.comb += chosen.eq(Array([~once, 0, once, twice])[weight.word_select(place, 2)])
    else:
        # The digit is signed. It is never 3, -4 or -3.
        multiples = Array([0, once, twice, twice, ~twice, ~once, ~twice, ~once])
        m.d.comb += chosen.eq(multiples[weight[2 * place :]])
    return Cat(chosen[:-1], ~chosen[-1])
