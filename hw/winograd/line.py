"""One pass of the input or the weight transform."""

from amaranth import Module, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.layouts import per_algorithm
from hw.lib.loops import Loop
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.winograd import Algorithm, Matrix, Role
from hw.winograd.circuit import Circuit, Line
from hw.winograd.rows import LINE_VALUES, ROW_CIRCUITS


def line_sizes(matrices: dict[Algorithm, Matrix], algorithm: Algorithm) -> tuple[int, int]:
    """Returns how many values a line has before and after its transform."""
    matrix = matrices.get(algorithm, ((1,),))
    return len(matrix[0]), len(matrix)


class LineTransform(wiring.Component):
    """Computes `M @ line` in every channel, modulo `2**o_bits`, for a constant matrix `M`.

    Latency is `lead`, from a line's last value to its first result. Throughput is one value in and
    one out in each cycle, so lines must end at least as many cycles apart as `M` has rows.

    Members:
        algorithm: Chooses `M` from `matrices`.
        i: The values of each line in order, with or without gaps. `valid` comes a cycle early.
        o: Its results, in consecutive cycles. `valid` comes `lead` cycles early.
    """

    lead = latency.LINE_TRANSFORM

    def __init__(
        self,
        matrices: dict[Algorithm, Matrix],
        role: Role,
        *,
        channels: int,
        i_bits: int,
        o_bits: int,
    ) -> None:
        self._matrices, self._role, self._o_bits = matrices, role, o_bits
        values, results = (data.ArrayLayout(signed(bits), channels) for bits in (i_bits, o_bits))
        super().__init__({"algorithm": In(2), "i": In(flow(values)), "o": Out(flow(results))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes = {each: line_sizes(self._matrices, each) for each in Algorithm}
        final_in = per_algorithm(self.algorithm, lambda a: sizes[a][0] - 1)
        final_out = per_algorithm(self.algorithm, lambda a: sizes[a][1] - 1)
        element, emitting = Loop(m, final_in, self.i.valid), Signal()
        row = Loop(m, final_out, emitting)
        m.d.sync += emitting.eq(element.done | emitting & ~row.last)
        m.d.comb += self.o.valid.eq(emitting)

        circuit = Circuit(
            m,
            self._matrices,
            algorithm=self.algorithm,
            row=row,
            starts=element.done,
            bits=self._o_bits,
        )
        first_place = per_algorithm(self.algorithm, lambda a: LINE_VALUES - sizes[a][0])
        line = Line(m, list(self.i.payload), self.i.valid, first_place + element.index)
        results = ROW_CIRCUITS[self._role](circuit, line)
        m.d.comb += [
            port.eq(value) for port, value in zip(self.o.payload, results.values, strict=True)
        ]
        return m
