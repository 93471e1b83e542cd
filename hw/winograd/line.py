"""One pass of a Winograd transform."""

from itertools import pairwise

from amaranth import Module, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.layouts import per_algorithm
from hw.lib.loops import Loop
from hw.lib.pipeline import broadcast, delay, register
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.winograd import Algorithm, Matrix, Role
from hw.winograd.circuit import Circuit, Operand
from hw.winograd.rows import LINE_VALUES, ROW_CIRCUITS, Line


def line_sizes(matrices: dict[Algorithm, Matrix], algorithm: Algorithm) -> tuple[int, int]:
    """Returns how many values a line has before and after its transform."""
    matrix = matrices.get(algorithm, ((1,),))
    return len(matrix[0]), len(matrix)


class LineTransform(wiring.Component):
    """Computes `M @ line` in every channel, modulo `2**o_bits`, for a constant matrix `M`.

    For the output matrix, the result is negated.

    Latency is `latency.line_transform(role)`, from a line's last value to its first result.
    Throughput is one value in and one out in each cycle, so lines must end at least as many cycles
    apart as `M` has rows.

    Members:
        algorithm: Chooses `M` from `matrices`.
        i: The values of each line in order, with or without gaps.
        o: Its results, in consecutive cycles.
        bypass: Only if `bypassed`, which the output matrix allows. In each cycle without a result,
            `o.payload` is this from the cycle before.
    """

    def __init__(
        self,
        matrices: dict[Algorithm, Matrix],
        role: Role,
        *,
        channels: int,
        i_bits: int,
        o_bits: int,
        bypassed: bool = False,
    ) -> None:
        self._matrices, self._role, self._o_bits = matrices, role, o_bits
        self.latency = latency.line_transform(role)
        self._bypassed = bypassed
        results = data.ArrayLayout(signed(o_bits), channels)
        super().__init__(
            {
                "algorithm": In(2),
                "i": In(flow(data.ArrayLayout(signed(i_bits), channels))),
                "o": Out(flow(results)),
                **({"bypass": In(results)} if bypassed else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes = {each: line_sizes(self._matrices, each) for each in Algorithm}
        final_in = per_algorithm(self.algorithm, lambda a: sizes[a][0] - 1)
        final_out = per_algorithm(self.algorithm, lambda a: sizes[a][1] - 1)
        element = Loop(m, final_in, self.i.valid)
        emitting = Signal()
        row = Loop(m, final_out, emitting)
        m.d.sync += emitting.eq(element.done | emitting & ~row.last)
        m.d.comb += self.o.valid.eq(delay(m, emitting, self.latency - 1, keep=True))

        circuit = Circuit(
            m,
            self._matrices,
            algorithm=self.algorithm,
            row=row,
            starts=element.done,
            bits=self._o_bits,
        )
        in_tail = self.i.valid & (element.index + 1 >= final_in)
        results = ROW_CIRCUITS[self._role](circuit, self._collect(m, element.done, in_tail))
        m.d.comb += [
            port.eq(value) for port, value in zip(self.o.payload, results.values, strict=True)
        ]
        return m

    def _collect(self, m: Module, line_ends: Value, in_tail: Value) -> Line:
        """Returns the latest whole line, which is held while the next one shifts in."""
        channels, bits = len(self.i.payload), len(self.i.payload[0])
        shifts = broadcast(m, self.i.valid, users=channels, loads_each=LINE_VALUES * bits)
        holds = broadcast(m, line_ends, users=channels, loads_each=LINE_VALUES * bits)
        in_tails = broadcast(m, in_tail, users=channels, loads_each=bits)
        lines, windows, tails = [], [], []
        for channel, value in enumerate(self.i.payload):
            newest = register(m, value)
            window = [Signal.like(newest, name="window") for _ in range(LINE_VALUES - 1)] + [newest]
            line = [Signal.like(newest, name="line") for _ in range(LINE_VALUES)]
            tail = Signal.like(newest)
            with m.If(shifts[channel]):
                m.d.sync += [older.eq(newer) for older, newer in pairwise(window)]
            with m.If(holds[channel]):
                m.d.sync += [held.eq(entry) for held, entry in zip(line, window, strict=True)]
            with m.If(in_tails[channel]):
                m.d.sync += tail.eq(newest)
            lines.append(line)
            windows.append(window)
            tails.append(tail)
        return Line(
            held=[Operand(entry) for entry in zip(*lines, strict=True)],
            window=[Operand(entry, age=-1) for entry in zip(*windows, strict=True)],
            tail=Operand(tails, age=-1),
            bypass=Operand(list(self.bypass)) if self._bypassed else None,
        )
