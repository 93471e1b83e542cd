"""The input, weight and output transform units."""

from functools import partial

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import broadcast, register
from hw.lib.streams import fires, flow
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config
from hw.spec.winograd import Algorithm, Role, matrices_for, transformed_bits
from hw.winograd.line import LineTransform, line_sizes
from hw.winograd.transpose import Transpose


class TileTransform(wiring.Component):
    """Computes `M @ tile @ M.T` in every channel, as two line transforms around a transpose.

    Latency is `latency.tile_transform(role, algorithm)`, from a tile's last value to its first
    result. A tile takes a cycle for each of its values or its results, whichever are more. Under
    `Algorithm.DIRECT`, values pass unchanged.

    Members:
        algorithm: Chooses `M`. It may change only when the unit is empty, and a cycle or more
            before the next value.
        i: Each tile's values, row by row. `ready` falls only if `M` has more rows than columns.
        o: Its results, column by column.
    """

    def __init__(self, config: Config, role: Role, *, i_bits: int) -> None:
        self._config, self._role = config, role
        self._matrices = matrices_for(config.winograd, role)
        self._bits = [
            transformed_bits(config.winograd, role, i_bits, passes) for passes in range(3)
        ]
        super().__init__(
            {
                "algorithm": In(2),
                "i": In(stream.Signature(layouts.vector(config, i_bits))),
                "o": Out(flow(layouts.vector(config, self._bits[-1]))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if not self._matrices:
            m.d.comb += self.i.ready.eq(1)
            m.d.comb += self.o.valid.eq(register(m, self.i.valid))
            m.d.comb += self.o.payload.eq(register(m, self.i.payload, keep=True))
            return m

        channels = self._config.array.channels
        # The output matrix has room for the bypass in the LUTs of its last adder.
        merged = self._role == "output"
        narrow, middle, wide = self._bits
        one_pass = partial(LineTransform, self._matrices, self._role, channels=channels)
        m.submodules.rows = rows = one_pass(i_bits=narrow, o_bits=middle)
        m.submodules.transpose = transpose = Transpose(self._matrices, rows.o.payload.shape())
        m.submodules.columns = columns = one_pass(i_bits=middle, o_bits=wide, bypassed=merged)
        wiring.connect(m, rows.o, transpose.i)
        algorithm = register(m, self.algorithm)
        m.d.comb += [stage.algorithm.eq(algorithm) for stage in (rows, transpose, columns)]

        bypasses = broadcast(m, self.algorithm == Algorithm.DIRECT, users=channels, loads_each=wide)
        passed = register(m, fires(self.i) & bypasses[0])
        m.d.comb += [
            self.i.ready.eq(self._has_room(m, algorithm, rows.i.valid)),
            rows.i.valid.eq(fires(self.i) & ~bypasses[0]),
            rows.i.payload.eq(self.i.payload),
        ]
        if merged:
            # A register between the passes gives this form the same latency as the other.
            m.d.comb += [
                columns.i.valid.eq(register(m, transpose.o.valid)),
                columns.i.payload.eq(register(m, transpose.o.payload, keep=True)),
                columns.bypass.eq(self.i.payload),
                self.o.valid.eq(passed | columns.o.valid),
                self.o.payload.eq(columns.o.payload),
            ]
            return m
        wiring.connect(m, transpose.o, columns.i)
        m.d.comb += self.o.valid.eq(passed | register(m, columns.o.valid))
        for channel, bypass in enumerate(bypasses):
            result = register(m, Mux(bypass, self.i.payload[channel], columns.o.payload[channel]))
            m.d.comb += self.o.payload[channel].eq(result)
        return m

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


class InputTransform(TileTransform):
    """The `TileTransform` of 4x4 or 6x6 tiles of input codes, less 128."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, "input", i_bits=8)


class WeightTransform(TileTransform):
    """The `TileTransform` of 3x3 kernels into 4x4 or 6x6 ones."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, "weight", i_bits=8)


class OutputTransform(TileTransform):
    """The `TileTransform` of 4x4 or 6x6 sums into 2x2 or 4x4 pixels, still with their gain."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, "output", i_bits=SUM_BITS)
