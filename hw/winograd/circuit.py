"""A builder of adders and multiplexers whose settings change with each row of a matrix."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from amaranth import Array, Const, Module, Mux, Signal, Value, signed
from amaranth.utils import exact_log2

from hw.lib.loops import Loop
from hw.lib.pipeline import add_or_subtract, broadcast, delay, register
from hw.spec.winograd import Algorithm

Setting = TypeVar("Setting")
#: A row of one algorithm's matrix.
Row = tuple[Algorithm, int]


@dataclass(frozen=True)
class Operand:
    """A value in each channel, which is ready `age` cycles after its matrix row began.

    Operators give new operands, with no register.
    """

    values: Sequence[Value]
    age: int = 0
    shift: int = 0

    def __rmul__(self, power_of_two: int) -> "Operand":
        return replace(self, shift=self.shift + exact_log2(power_of_two))

    def __or__(self, other: "Operand") -> "Operand":
        pairs = zip(self.shifted(), other.shifted(), strict=True)
        return Operand([mine | theirs for mine, theirs in pairs], self.age)

    def shifted(self) -> list[Value]:
        return [value.shift_left(self.shift) for value in self.values]


@dataclass(frozen=True)
class Line:
    """The values of a line as they arrive, for a circuit to keep in registers."""

    m: Module
    values: Sequence[Value]  #: One for each channel.
    #: These two come a cycle earlier: whether there will be a value, and its place in the line.
    arrives: Value
    place: Value

    def keep(self, *places: int, source: Operand | None = None, age: int = 0) -> Operand:
        """A register that takes the value at each of `places`, or `source` as that arrives."""
        values = source.values if source else self.values
        due = self.arrives & self.place.matches(*places)
        takes = broadcast(self.m, due, users=len(values), loads_each=len(values[0]))
        return Operand(_sampled(self.m, values, takes, [Const(0)] * len(values)), age)


class Circuit:
    """Builds a pipeline, at most `bits` wide, that multiplies by one matrix row in each cycle.

    The arguments `f2` and `f4` of its methods give the setting for each row of the F(2x2,3x3) and
    the F(4x4,3x3) matrix. Only the algorithms in `built` cost any logic.

    An adder takes one LUT for each bit and all else is free, provided that its left operand is a
    register, and that each bit of its right one depends on at most five signals. A choice among
    two is one signal, among three or four it is two, and a changing sign is one more.
    """

    def __init__(
        self,
        m: Module,
        built: Collection[Algorithm],
        *,
        algorithm: Value,
        row: Loop,
        starts: Value,
        bits: int,
    ) -> None:
        """`row` runs a cycle before the operands of age 0, and `starts` pulses just before it."""
        self._m, self._built, self._bits = m, built, bits
        self._algorithm, self._row, self._starts = algorithm, row, starts

    def hold(self, operand: Operand, *, f2: str = "=", f4: str = "=") -> Operand:
        """A register that takes `operand` for "=", and zero for "0", by its reset pin."""
        settings = self._by_row(f2, f4)
        clears = self._control({row: each == "0" for row, each in settings.items()}, operand)
        values = [
            register(self._m, Mux(clear, 0, value), name="held")
            for clear, value in zip(clears, operand.values, strict=True)
        ]
        return replace(operand, values=values, age=operand.age + 1)

    def sample(self, operand: Operand, *, f2: str, f4: str) -> Operand:
        """A register of age 0 that takes `operand`, of age -1, for "=", and zero for "0".

        It keeps its value for ".". Unlike `pick`, it can be an adder's left operand at no cost.
        """
        m, settings = self._m, self._by_row(f2, f4)
        takes = self._control({row: each == "=" for row, each in settings.items()}, operand)
        clears = self._control({row: each == "0" for row, each in settings.items()}, operand)
        return Operand(_sampled(m, operand.values, takes, clears))

    def pick(self, *, f2: Sequence[Operand | None], f4: Sequence[Operand | None]) -> Operand:
        """A multiplexer, with None for zero."""
        wanted = self._by_row(f2, f4)
        some = next(operand for operand in (*f4, *f2) if operand)
        keys = {row: each and (id(each.values), each.shift) for row, each in wanted.items()}
        options = dict(zip(keys.values(), wanted.values(), strict=True))
        choices = self._control({row: list(options).index(key) for row, key in keys.items()}, some)
        zeros = [Const(0, signed(1))] * len(choices)
        columns = [each.shifted() if each else zeros for each in options.values()]
        columns += columns[-1:] * ((1 << len(choices[0])) - len(columns))
        picked = (Array(row)[choice] for *row, choice in zip(*columns, choices, strict=True))
        return Operand([Value.cast(value) for value in picked], some.age)

    def add(self, left: Operand, right: Operand, *, f2: str, f4: str) -> Operand:
        """An adder with no register, which gives the sum for "+" and the difference for "-"."""
        signs = self._by_row(f2, f4)
        subtracts = self._control({row: sign == "-" for row, sign in signs.items()}, left)
        totals = [
            add_or_subtract(a, b, min(max(len(a), len(b)) + 1, self._bits), subtract=subtract)
            for a, b, subtract in zip(left.shifted(), right.shifted(), subtracts, strict=True)
        ]
        return Operand(totals, left.age)

    def _by_row(self, f2: Sequence[Setting], f4: Sequence[Setting]) -> dict[Row, Setting]:
        return {
            (algorithm, index): setting
            for algorithm, rows in ((Algorithm.WINOGRAD2, f2), (Algorithm.WINOGRAD4, f4))
            for index, setting in enumerate(rows)
            if algorithm in self._built
        }

    def _control(self, settings: Mapping[Row, int], timed_as: Operand) -> list[Value]:
        """The setting for the row in progress, for each channel."""
        m, channels = self._m, len(timed_as.values)
        if len(set(settings.values())) == 1:
            return [Const(int(max(settings.values())))] * channels
        # For an operand of age -1, look a cycle ahead.
        index = Mux(self._starts, 0, self._row.index + 1) if timed_as.age < 0 else self._row.index
        setting = Signal(range(max(settings.values()) + 1))
        for (algorithm, row), value in settings.items():
            with m.If((self._algorithm == algorithm) & (index == row)):
                m.d.comb += setting.eq(value)
        timed = delay(m, setting, max(timed_as.age, 0), keep=True)
        return broadcast(m, timed, users=channels, loads_each=self._bits + 8)


def _sampled(
    m: Module, values: Sequence[Value], takes: Sequence[Value], clears: Sequence[Value]
) -> list[Signal]:
    """Returns a register for each of `values`, with its own enable and reset."""
    registers = [Signal(each.shape(), name="sampled", reset_less=True) for each in values]
    for held, value, take, clear in zip(registers, values, takes, clears, strict=True):
        m.d.sync += held.eq(Mux(clear, 0, Mux(take, value, held)))
    return registers
