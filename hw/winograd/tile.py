"""The input and weight transform units."""

from functools import partial

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import broadcast, delay, register
from hw.lib.streams import fires, flow
from hw.spec.config import Config
from hw.spec.winograd import Algorithm, Role, matrices_for, transformed_bits
from hw.winograd.line import LineTransform, line_sizes
from hw.winograd.transpose import Transpose


class OperandTransform(wiring.Component):
    """Computes `M @ tile @ M.T` in every channel, to turn 8-bit values into the array's operands.

    Latency is `latency.tile_transform(role, algorithm)`, from a tile's last value to its first
    result. A tile takes a cycle for each of its values or its results, whichever are more. Under
    `Algorithm.DIRECT`, values pass unchanged.

    Members:
        algorithm: Chooses `M`. It may change only when the unit is empty, and a cycle or more
            before the next value.
        i: Each tile's values, row by row. `ready` falls only if `M` has more rows than columns.
        o: Its results, column by column.
        coming: `o.valid`, a cycle early.
    """

    def __init__(self, config: Config, role: Role, *, channels: int) -> None:
        self._role, self._matrices = role, matrices_for(config.winograd, role)
        self._bits = [transformed_bits(config.winograd, role, 8, passes) for passes in range(3)]
        super().__init__(
            {
                "algorithm": In(2),
                "i": In(stream.Signature(data.ArrayLayout(signed(8), channels))),
                "o": Out(flow(data.ArrayLayout(signed(self._bits[-1]), channels))),
                "coming": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.sync += self.o.valid.eq(self.coming)
        if not self._matrices:
            m.d.comb += [self.i.ready.eq(1), self.coming.eq(self.i.valid)]
            m.d.comb += self.o.payload.eq(register(m, self.i.payload, keep=True))
            return m

        algorithm, results = register(m, self.algorithm), self.o.payload
        rows, columns = self._passes(m, algorithm)
        bypasses = broadcast(
            m, self.algorithm == Algorithm.DIRECT, users=len(results), loads_each=len(results[0])
        )
        transformed = delay(m, columns.o.valid, columns.lead, keep=True)
        m.d.comb += [
            self.i.ready.eq(self._has_room(m, algorithm, rows.i.valid)),
            rows.i.valid.eq(fires(self.i) & ~bypasses[0]),
            self.coming.eq(fires(self.i) & bypasses[0] | transformed),
        ]
        for channel, bypass in enumerate(bypasses):
            result = register(m, Mux(bypass, self.i.payload[channel], columns.o.payload[channel]))
            m.d.comb += results[channel].eq(result)
        return m

    def _passes(self, m: Module, algorithm: Value) -> tuple[LineTransform, LineTransform]:
        """Builds two line transforms around a transpose."""
        narrow, middle, wide = self._bits
        one_pass = partial(LineTransform, self._matrices, self._role, channels=len(self.i.payload))
        m.submodules.rows = rows = one_pass(i_bits=narrow, o_bits=middle)
        m.submodules.transpose = transpose = Transpose(self._matrices, rows.o.payload.shape())
        m.submodules.columns = columns = one_pass(i_bits=middle, o_bits=wide)
        wiring.connect(m, transpose.o, columns.i)
        m.d.comb += [stage.algorithm.eq(algorithm) for stage in (rows, transpose, columns)]
        m.d.comb += [
            rows.i.payload.eq(register(m, self.i.payload, name="newest")),
            transpose.i.valid.eq(delay(m, rows.o.valid, rows.lead - 1, keep=True)),
            transpose.i.payload.eq(rows.o.payload),
        ]
        return rows, columns

    def _has_room(self, m: Module, algorithm: Value, taken: Value) -> Value:
        """Holds back the end of a line, or of a tile, until the one before it is out of the way."""
        sizes = {each: line_sizes(self._matrices, each) for each in Algorithm}
        if all(size_in >= size_out for size_in, size_out in sizes.values()):
            return Value.cast(1)
        final = layouts.per_algorithm(algorithm, lambda a: sizes[a][0] - 1)
        element = Loop(m, final, taken)
        line = Loop(m, final, element.done)
        line_period = layouts.per_algorithm(algorithm, lambda a: sizes[a][1] - 1)
        tile_period = layouts.per_algorithm(algorithm, lambda a: sizes[a][1] ** 2 - 1)
        line_busy = _lasts(m, element.done, line_period)
        return ~(element.last & (line_busy | line.last & _lasts(m, line.done, tile_period)))


def _lasts(m: Module, event: Value, cycles: Value) -> Value:
    """Returns a signal that is high for `cycles` after each `event`."""
    cooldown = Signal(len(cycles))
    m.d.sync += cooldown.eq(Mux(event, cycles, cooldown - cooldown.any()))
    return cooldown.any()


class InputTransform(OperandTransform):
    """Transforms 4x4 or 6x6 tiles of codes, less 128: one for each port of the gather stage."""

    def __init__(self, config: Config) -> None:
        array = config.array
        super().__init__(config, "input", channels=array.gather_ports * array.channels)


class WeightTransform(OperandTransform):
    """Transforms 3x3 kernels into 4x4 or 6x6 ones."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, "weight", channels=config.array.channels)
