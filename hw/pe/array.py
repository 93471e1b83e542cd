"""The processing-element array."""

from collections import defaultdict
from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw.lib.phase import Phases
from hw.lib.pipeline import broadcast, delay, private_register, register, resized
from hw.pe.dsp import A_BITS, Operands, sum_of_products
from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config
from hw.spec.winograd import transformed_bits

#: The timing rules in `hw.synth` let a register in the array's clock feed this many carry chains.
_ADDERS_PER_COPY = 4


class Array(wiring.Component):
    """Multiplies one vector in each lane by a shared matrix, with two products in each DSP.

        (x0 + w1) * (x1 + w0) = x0 * w0 + x1 * w1  +  x0 * x1  +  w0 * w1

    `sums` adds the left side over all pairs of input channels. `excess` is a lane's sum of
    `x0 * x1`, to be subtracted later; the compiler subtracts `w0 * w1` from the bias. Both
    outputs may carry the same constant offset, which that subtraction removes.

    Each sum is a cascade of DSPs. With an `array_ratio` of 2 they run at twice the core's clock,
    and a cascade serves two output channels in each core cycle.

    Latency: `latency` core cycles. Throughput: one step in each core cycle, with no flow control.

    Members
    -------
    inputs : In
        The vector `x` of each lane, by input channel.
    weights : In
        The matrix `w`, by input channel and then output channel. Row `k` is due `skew(k)` cycles
        after `inputs`, when the running sum reaches its DSP.
    sums : Out
        For each lane and output channel, modulo `2**SUM_BITS`.
    excess : Out
        For each lane, modulo `2**SUM_BITS`.
    """

    def __init__(self, config: Config) -> None:
        self._ratio = config.clocks.array_ratio
        self._channels = channels = config.array.channels
        self.latency = latency.cascade(channels // 2, self._ratio)
        lanes = config.array.lanes
        input_bits = transformed_bits(config.winograd, "input", 8)
        weight_bits = transformed_bits(config.winograd, "weight", 8)
        # Each factor is a sum of two operands, and a cascade adds `channels / 2` products.
        whole = 2 * (max(input_bits, weight_bits) + 1) + exact_log2(channels // 2)
        self._sum_bits = min(whole, SUM_BITS)
        super().__init__(
            {
                "inputs": In(signed(input_bits)).array(lanes, channels),
                "weights": In(signed(weight_bits)).array(channels, channels),
                "sums": Out(SUM_BITS).array(lanes, channels),
                "excess": Out(SUM_BITS).array(lanes),
            }
        )

    def skew(self, row: int) -> int:
        """Returns the core cycles by which a row of `weights` must follow `inputs`."""
        return row // 2 // self._ratio

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._platform, self._phases = platform, Phases(m, self._ratio)
        self._domain = self._phases.domain
        # Yosys uses a reset pin only for a mask that no other copy of the register shares.
        self._masks: dict[int, Phases] = defaultdict(lambda: Phases(m, self._ratio))
        cascades = self._channels // self._ratio
        lanes, stages = len(self.inputs), range(self._channels // 2)
        w0, w1 = [], []
        for cascade in range(cascades):
            rows = [row[cascade::cascades] for row in self.weights]
            w0.append([self._feed_adders(m, rows[2 * s], lanes, stage=s) for s in stages])
            w1.append([self._feed_pre_adders(m, rows[2 * s + 1], lanes, stage=s) for s in stages])

        for lane, inputs in enumerate(self.inputs):
            late = [self._skewed(m, [value], stage=k // 2) for k, value in enumerate(inputs)]
            x0 = [self._feed_pre_adders(m, late[2 * s], cascades, stage=s) for s in stages]
            x1 = [self._feed_adders(m, late[2 * s + 1], cascades, stage=s) for s in stages]
            for c in range(cascades):
                dsps = [
                    self._paired(m, x0[s][c], x1[s][c], w0[c][s][lane], w1[c][s][lane])
                    for s in stages
                ]
                results = zip(self.sums[lane][c::cascades], self._cascade(m, dsps), strict=True)
                m.d.comb += [port.eq(self._offset(result)) for port, result in results]
            m.d.comb += self.excess[lane].eq(self._offset(self._excess(m, inputs)))
        return m

    def _skewed(self, m: Module, values: Sequence[Value], *, stage: int) -> list[Value]:
        return [delay(m, value, stage // self._ratio, keep=True) for value in values]

    def _feed(self, m: Module, values: Sequence[Value], *, stage: int) -> Signal:
        """Gives the DSP at `stage` of a cascade one of `values` in each array cycle."""
        return delay(
            m,
            self._phases.alternate(values),
            1 + stage % self._ratio,
            domain=self._domain,
            keep=True,
        )

    def _feed_adders(
        self, m: Module, values: Sequence[Value], adders: int, *, stage: int
    ) -> list[list[Signal]]:
        """As `_feed`, for several `adders` in the fabric, and without a multiplexer.

        Each adder gets a register for each of `values`, which is zero outside that value's turn.
        """
        wait = stage % self._ratio
        if len(values) == 1:
            values = [delay(m, values[0], wait, domain=self._domain, keep=True)]
        elif wait:
            # An array cycle later, the first value is still there but the second must be held.
            values = [register(m, values[1], name="held", keep=True), values[0]]
        copies = [
            [
                private_register(m, turn, name="addend", domain=self._domain)
                for turn in self._masks[copy].masked(values)
            ]
            for copy in range(0, adders, _ADDERS_PER_COPY)
        ]
        return [copies[adder // _ADDERS_PER_COPY] for adder in range(adders)]

    def _feed_pre_adders(
        self, m: Module, values: Sequence[Value], dsps: int, *, stage: int
    ) -> list[Value]:
        """As `_feed`, for several DSPs. The sign drives many pins of each, so it is copied."""
        value = delay(
            m, self._phases.alternate(values), stage % self._ratio, domain=self._domain, keep=True
        )
        low = register(m, value[:-1], domain=self._domain, keep=True)
        pins = A_BITS - len(low)
        signs = broadcast(m, value[-1], users=dsps, loads_each=pins, domain=self._domain)
        return [Cat(low, sign).as_signed() for sign in signs]

    def _paired(
        self, m: Module, x0: Value, x1: Sequence[Value], w0: Sequence[Value], w1: Value
    ) -> Operands:
        """The DSP's pre-adder makes one factor, and a carry chain beside it makes the other."""
        added = register(m, _add_turns(*x1, *w0), domain=self._domain, keep=True)
        return Operands(a=x0, b=added, d=w1)

    def _cascade(self, m: Module, dsps: Sequence[Operands]) -> list[Signal]:
        """Returns the sum of each array cycle of a core cycle, back in the core's clock domain."""
        partial = sum_of_products(m, self._platform, dsps, self._domain)
        return [
            register(
                m, delay(m, partial[: self._sum_bits], age, domain=self._domain), name="result"
            )
            for age in reversed(range(self._ratio))
        ]

    def _offset(self, total: Value) -> Value:
        """Adds half its range to a signed total, unless it fills `SUM_BITS`.

        It then has no sign to extend, so the upper bits of an accumulator need no LUT.
        """
        return total if len(total) == SUM_BITS else Cat(total[:-1], ~total[-1])

    def _excess(self, m: Module, inputs: Sequence[Value]) -> Signal:
        """Returns one lane's sum of `x0 * x1`, aligned with `sums`."""
        length = self._channels // 2 // self._ratio
        dsps = []
        for stage in range(length):
            mine = inputs[2 * self._ratio * stage :][: 2 * self._ratio]
            feeds = (
                self._feed(m, self._skewed(m, mine[side::2], stage=stage), stage=stage)
                for side in range(2)
            )
            dsps.append(Operands(*feeds))
        first, *rest = self._cascade(m, dsps)
        wait = self.latency - latency.cascade(length, self._ratio)
        return delay(m, sum(rest, first)[: self._sum_bits], wait, keep=True)


def _add_turns(x: Value, first: Value, second: Value | None = None) -> Value:
    """Returns `x + first + second`, where one of the last two is zero, in one LUT for each bit."""
    if second is None:
        return x + first
    bits = max(len(x), len(first)) + 1
    wide_x, first, second = (resized(each, bits) for each in (x, first, second))
    # The mask changes nothing. Without it, Yosys spends LUTs on an OR that all lanes share.
    either = (first | second) & ~(first & second & wide_x)
    # Yosys takes the carries from the narrower operand, which must be the plain register.
    return (x + either.as_signed())[:bits].as_signed()
