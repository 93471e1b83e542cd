"""The input and weight matrices as circuits that give one row's product in each cycle.

Each circuit takes one LUT for each bit of each of its adders, which are in two levels. The next
line arrives while the rows of one are computed, and a value is copied only if that would overwrite
it too soon.
"""

from collections.abc import Callable

from hw.spec.winograd import Role
from hw.winograd.circuit import Circuit, Line, Operand

#: The places of the longest line, which is that of F(4x4,3x3). A shorter one has the last places.
LINE_VALUES = 6
_LAST = LINE_VALUES - 1


def _input_rows(c: Circuit, line: Line) -> Operand:
    """Builds the input matrix, each row of which is one difference plus or minus another."""
    # Each of these two holds its first value until the line is whole, and then its second.
    middle = line.keep(3, _LAST, source=line.keep(2, 3), age=-1)
    tail = line.keep(4, _LAST, age=-1)
    d0 = line.keep(0)
    d1, d2 = (line.keep(_LAST, source=each) for each in (line.keep(1), middle))
    d4_then_d5 = c.sample(tail, f2="=..=", f4="=....=")
    d2_then_d3 = d3 = c.sample(middle, f2="0=..", f4="==....")
    above = c.pick(f2=[d2, None, None, None], f4=[4 * d2, 4 * d2, 4 * d2, d2, d2, 4 * d3])
    below = c.pick(f2=[None] * 4, f4=[4 * d0, 4 * d1, 4 * d1, d1, d1, 4 * d1])
    upper = c.hold(c.add(d4_then_d5, above, f2="----", f4="------"))
    lower = c.hold(c.add(d2_then_d3, below, f2="----", f4="------"))
    scaled = c.pick(f2=[lower] * 4, f4=[lower, lower, lower, 2 * lower, 2 * lower, lower])
    return c.hold(c.add(upper, scaled, f2="++--", f4="-+-+--"))


def _weight_rows(c: Circuit, line: Line) -> Operand:
    """Builds the weight matrix, each row of which is two terms plus or minus a third."""
    head = line.keep(3, age=-1)
    g0, g1, g2 = (line.keep(_LAST, source=each) for each in (head, line.keep(4), None))
    first = c.sample(head, f2="=..0", f4="=....0")
    second = c.pick(f2=[g0, g2, g2, None], f4=[g0, g2, g2, 4 * g2, 4 * g2, 4 * g2])
    outer = c.hold(c.add(first, second, f2="++++", f4="++++++"))
    third = (
        c.hold(4 * g0, f2="0000", f4="=00000")
        | c.hold(g1, f2="0==0", f4="0==000")
        | c.hold(2 * g1, f2="0000", f4="000==0")
        | c.hold(2 * g2, f2="000=", f4="00000=")
    )
    return c.hold(c.add(outer, third, f2="++--", f4="++-+-+"))


ROW_CIRCUITS: dict[Role, Callable[[Circuit, Line], Operand]] = {
    "input": _input_rows,
    "weight": _weight_rows,
}
