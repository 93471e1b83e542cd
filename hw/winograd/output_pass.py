"""One pass of the output transform, which takes two sums in each cycle.

A line `m` of F(4x4,3x3) comes as three pairs: far, ends and near. One chain of two adders has the
even places, and another the odd ones:

    pair    even chain              odd chain
    far     f = m4 + m3             f = m3 - m4
    ends    e = m0 + f              e = m5 + 2f
    near    n = m2 + m1             n = m1 - m2
            y2 = 4n - 4f            y1 = 4n - 2f
            y0 = 4n - e             y3 = 4n - 4e

F(2x2,3x3) has no far pair, and each chain's only result is `4n - 4e`. The chains change roles after
each line. Their results so form a chessboard, in which the next pass finds its pairs as they are.
"""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import add_or_subtract, broadcast, delay, register
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config
from hw.spec.winograd import Algorithm

CHAINS = 2
#: The even and the odd place of each pair, in the order in which they come.
_PAIRS = {Algorithm.WINOGRAD2: ((0, 3), (2, 1)), Algorithm.WINOGRAD4: ((4, 3), (0, 5), (2, 1))}


def places(algorithm: Algorithm, line: int) -> list[tuple[int, ...]]:
    """Returns, for each transfer of a tile's `line`, the place that each chain takes."""
    return [pair[::-1] if line % 2 else pair for pair in _PAIRS[algorithm]]


class OutputPass(wiring.Component):
    """Multiplies lines by the output matrix in every channel, modulo `2**SUM_BITS`.

    Throughput is one pair in each cycle.

    Members:
        algorithm: Chooses the matrix.
        i: The pairs that `places` gives, with no gaps within a line. `valid` comes a cycle early.
        ends_line: Pulses with the `valid` of a line's last pair.
        o: Each chain's results. Those of the far pair come `latency` cycles after `ends_line`.
            Those of the ends come a cycle later, and stay until the next results.
    """

    latency = latency.OUTPUT_PASS

    def __init__(self, config: Config) -> None:
        pair = data.ArrayLayout(layouts.sums(config), CHAINS)
        super().__init__(
            {"algorithm": In(2), "i": In(flow(pair)), "ends_line": Out(1), "o": Out(pair)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        has_far = self.algorithm == Algorithm.WINOGRAD4
        pair = Loop(m, Mux(has_far, 2, 1), self.i.valid)
        line = Loop(m, CHAINS - 1, pair.done)
        m.d.comb += self.ends_line.eq(pair.done)
        for chain, results in enumerate(self.o):
            odd = line.index ^ chain
            nears, others = self._first_adder(m, chain, pair, odd, ends=pair.index == has_far)
            totals = self._second_adder(m, nears, others, pair.done, odd, has_far=has_far)
            m.d.comb += results.eq(Cat(totals))
        return m

    def _first_adder(
        self, m: Module, chain: int, pair: Loop, odd: Value, *, ends: Value
    ) -> tuple[list[Signal], list[Signal]]:
        """Returns each channel's `n`, and beside it first `f` and then `e`."""
        choices = self._copies(m, Cat(odd, ends))
        # `latest` is zero at the start of a line, which stands for the `f` that F(2x2,3x3) lacks.
        keeps, takes = (self._copies(m, each) for each in (pair.advance & ~pair.last, pair.done))
        nears, others = [], []
        for own, other, choice, keep, take in zip(
            self.i.payload[chain], self.i.payload[1 - chain], choices, keeps, takes, strict=True
        ):
            latest = Signal(SUM_BITS, reset_less=True)
            near = Signal.like(latest)
            addend = Value.cast(Array([other, other, latest, latest.shift_left(1)])[choice])
            total = add_or_subtract(own, addend, SUM_BITS, subtract=choice == 1)
            m.d.sync += latest.eq(Mux(keep, total, 0))
            with m.If(take):
                m.d.sync += near.eq(total)
            nears.append(near)
            others.append(delay(m, latest, 2, keep=True))
        return nears, others

    def _second_adder(
        self,
        m: Module,
        nears: list[Signal],
        others: list[Signal],
        ends_line: Value,
        odd: Value,
        *,
        has_far: Value,
    ) -> list[Signal]:
        """Returns each channel's result of `f`, which in the next cycle becomes that of `e`."""
        far, ends = register(m, ends_line), delay(m, ends_line, 2, keep=True)
        far_shift = Mux(register(m, odd), 1, 2)
        ends_shift = Mux(has_far & ~delay(m, odd, 2, keep=True), 0, 2)
        shifts = self._copies(m, Mux(ends, ends_shift, far_shift))
        takes = self._copies(m, far & has_far | ends)
        results = []
        for near, other, shift, take in zip(nears, others, shifts, takes, strict=True):
            scaled = Value.cast(Array(other.shift_left(each) for each in (0, 1, 2, 2))[shift])
            result = Signal(SUM_BITS, reset_less=True)
            with m.If(take):
                m.d.sync += result.eq(
                    add_or_subtract(near.shift_left(2), scaled, SUM_BITS, subtract=1)
                )
            results.append(result)
        return results

    def _copies(self, m: Module, control: Value) -> list[Signal]:
        return broadcast(m, control, users=len(self.o[0]), loads_each=SUM_BITS + 8)
