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
#: A row of one algorithm's matrix, or None for the cycles between lines.
Row = tuple[Algorithm, int] | None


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

    def __invert__(self) -> "Operand":
        return Operand([~value for value in self.shifted()], self.age)

    def __or__(self, other: "Operand") -> "Operand":
        pairs = zip(self.shifted(), other.shifted(), strict=True)
        return Operand([mine | theirs for mine, theirs in pairs], self.age)

    def shifted(self) -> list[Value]:
        return [value.shift_left(self.shift) for value in self.values]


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

    def hold(
        self, operand: Operand, *, f2: str = "=", f4: str = "=", idle: str | None = None
    ) -> Operand:
        """A register that takes `operand` for "=", zero for "0", and minus one for "1".

        `idle` is the setting between lines. The register's reset or set pin makes the constant, so
        it can have only one of the two.
        """
        settings = self._by_row(f2, f4, idle)
        constant = -1 if "1" in settings.values() else 0
        forces = self._control({row: each != "=" for row, each in settings.items()}, operand)
        values = [
            register(self._m, Mux(force, constant, value), name="held")
            for force, value in zip(forces, operand.values, strict=True)
        ]
        return replace(operand, values=values, age=operand.age + 1)

    def sample(self, operand: Operand, *, f2: str, f4: str) -> Operand:
        """A register of age 0 that takes `operand`, of age -1, for "=", and zero for "0".

        It keeps its value for ".". Unlike `pick`, it can be an adder's left operand at no cost.
        """
        m, settings = self._m, self._by_row(f2, f4)
        takes = self._control({row: each == "=" for row, each in settings.items()}, operand)
        clears = self._control({row: each == "0" for row, each in settings.items()}, operand)
        values = [Signal.like(each, name="sampled") for each in operand.values]
        for held, value, take, clear in zip(values, operand.values, takes, clears, strict=True):
            m.d.sync += held.eq(Mux(clear, 0, Mux(take, value, held)))
        return Operand(values)

    def pick(
        self,
        *,
        f2: Sequence[Operand | None],
        f4: Sequence[Operand | None],
        idle: Operand | None = None,
        age: int | None = None,
    ) -> Operand:
        """A multiplexer, with None for zero. `age` is for operands that last for a whole line."""
        wanted = self._by_row(f2, f4, idle)
        some = next(operand for operand in (*f4, *f2) if operand)
        some = some if age is None else replace(some, age=age)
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

    def _by_row(
        self, f2: Sequence[Setting], f4: Sequence[Setting], idle: Setting | None = None
    ) -> dict[Row, Setting]:
        settings: dict[Row, Setting] = {
            (algorithm, index): setting
            for algorithm, rows in ((Algorithm.WINOGRAD2, f2), (Algorithm.WINOGRAD4, f4))
            for index, setting in enumerate(rows)
            if algorithm in self._built
        }
        return settings if idle is None else settings | {None: idle}

    def _control(self, settings: Mapping[Row, int], timed_as: Operand) -> list[Value]:
        """The setting for the row in progress, for each channel."""
        m, channels = self._m, len(timed_as.values)
        if len(set(settings.values())) == 1:
            return [Const(int(max(settings.values())))] * channels
        # For an operand of age -1, look a cycle ahead.
        index = Mux(self._starts, 0, self._row.index + 1) if timed_as.age < 0 else self._row.index
        setting = Signal(range(max(settings.values()) + 1))
        for row, value in settings.items():
            now = (self._algorithm == row[0]) & (index == row[1]) if row else self._row.advance == 0
            with m.If(now):
                m.d.comb += setting.eq(value)
        timed = delay(m, setting, max(timed_as.age, 0), keep=True)
        return broadcast(m, timed, users=channels, loads_each=self._bits + 8)
