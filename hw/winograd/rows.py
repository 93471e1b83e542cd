"""The matrices of `hw.spec.winograd` as circuits that give one row's product in each cycle.

Each circuit takes one LUT for each bit of each of its adders, and has the depth that
`hw.spec.latency.MATRIX_ROW` gives.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hw.spec.winograd import Role
from hw.winograd.circuit import Circuit, Operand

#: The values in the longest line, which is that of F(4x4,3x3).
LINE_VALUES = 6


class Line(NamedTuple):
    """What a circuit can read. A line of fewer than `LINE_VALUES` lies at the end of each list."""

    #: The line's values, which last for all rows.
    held: Sequence[Operand]
    #: The same at age -1 for the first row. For the second, each has the next one's value.
    window: Sequence[Operand]
    #: At age -1, the last value but one for the first row, and the last value for the others.
    tail: Operand
    #: What the last register should take between lines, if anything.
    bypass: Operand | None


def _input_rows(c: Circuit, line: Line) -> Operand:
    """Builds the input matrix, each row of which is one difference plus or minus another."""
    d0, d1, d2, d3, _, _ = line.held
    d4_then_d5 = c.sample(line.tail, f2="=..=", f4="=....=")
    d2_then_d3 = c.sample(line.window[2], f2="0=..", f4="==....")
    above = c.pick(f2=[d2, None, None, None], f4=[4 * d2, 4 * d2, 4 * d2, d2, d2, 4 * d3])
    below = c.pick(f2=[None] * 4, f4=[4 * d0, 4 * d1, 4 * d1, d1, d1, 4 * d1])
    upper = c.hold(c.add(d4_then_d5, above, f2="----", f4="------"))
    lower = c.hold(c.add(d2_then_d3, below, f2="----", f4="------"))
    scaled = c.pick(f2=[lower] * 4, f4=[lower, lower, lower, 2 * lower, 2 * lower, lower])
    return c.hold(c.add(upper, scaled, f2="++--", f4="-+-+--"))


def _weight_rows(c: Circuit, line: Line) -> Operand:
    """Builds the weight matrix, each row of which is two terms plus or minus a third."""
    g0, g1, g2 = line.held[-3:]
    first = c.sample(line.window[-3], f2="=..0", f4="=....0")
    second = c.pick(f2=[g0, g2, g2, g2], f4=[g0, g2, g2, 4 * g2, 4 * g2, 4 * g2])
    outer = c.hold(c.add(first, second, f2="++++", f4="++++++"))
    third = (
        c.hold(g0, f2="0000", f4="=00000")
        | c.hold(g1, f2="0==0", f4="0==000")
        | c.hold(2 * g1, f2="0000", f4="000==0")
        | c.hold(g2, f2="0000", f4="00000=")
    )
    return c.hold(c.add(outer, third, f2="++-+", f4="++-+--"))


def _output_rows(c: Circuit, line: Line) -> Operand:
    """Builds minus the output matrix. The two passes' signs cancel.

    Each row is two butterflies, each the sum or difference of a pair, and perhaps an end value.
    """
    m0, _, m2, m3, m4, m5 = line.held
    m1 = c.sample(line.window[1], f2="00", f4="=...")
    near = c.hold(c.add(m1, m2, f2="+-", f4="+-+-"), f2="=0", f4="====")
    far = c.add(m3, m4, f2="+-", f4="+-+-")
    far = c.hold(far, f2="00", f4="==00") | c.hold(4 * far, f2="==", f4="00==")
    scaled = c.pick(f2=[far, far], f4=[far, 2 * far, far, 2 * far])
    # Between lines, the last adder makes -1 - ~bypass, which is the bypass itself.
    inner = c.hold(c.add(4 * near, scaled, f2="--", f4="----"), idle="1" if line.bypass else None)
    idle = ~line.bypass if line.bypass else None
    end = c.pick(f2=[None, 8 * m5], f4=[2 * m0, None, None, 8 * m5], idle=idle, age=inner.age)
    return c.hold(c.add(inner, end, f2="--", f4="----"))


ROW_CIRCUITS: dict[Role, Callable[[Circuit, Line], Operand]] = {
    "input": _input_rows,
    "weight": _weight_rows,
    "output": _output_rows,
}
