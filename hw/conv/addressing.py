"""Loops and address arithmetic that the stages of the convolution engine share."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from hw.lib.loops import Loop
from hw.lib.pipeline import pair_up, register
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS

ADDRESS_LATENCY = 5


def times(count: Value, stride: Value) -> list[Value]:
    """The terms of a product, for `add_up`. No DSP is left for it."""
    return [Mux(bit, stride, 0).shift_left(place) for place, bit in enumerate(count)]


def add_up(m: Module, *terms: Value) -> Signal:
    """An address, after `ADDRESS_LATENCY` cycles."""
    level = list(terms)
    for _ in range(ADDRESS_LATENCY):
        level = [
            register(m, Value.cast(sum(pair))[:ADDRESS_BITS], name="address")
            for pair in pair_up(level)
        ]
    (address,) = level
    return address


def item_loops(
    m: Module, config: Config, job: data.View, step: Value, *, final_block: Value, by: int = 1
) -> tuple[Loop, Loop, Loop]:
    """Loops over the lanes of a group, `by` at a time; then output blocks; then groups."""
    in_last_group = Signal()
    final_lane = Mux(in_last_group, job.last_lanes, config.array.lanes - 1)
    lane = Loop(m, final_lane.shift_right(exact_log2(by)), step)
    block = Loop(m, final_block, lane.done)
    group = Loop(m, job.groups, block.done)
    m.d.comb += in_last_group.eq(group.last)
    return lane, block, group


def walk_items(
    m: Module,
    item: data.View,
    following: Value,
    lane: Loop,
    block: Loop,
    start: tuple[Value, Value],
) -> None:
    """Moves `item` on with each lane, and back to its group's first for each further block.

    `start` is a condition, and the item to take when it holds.
    """
    group_start = Signal.like(item)
    with m.If(start[0]):
        m.d.sync += [item.eq(start[1]), group_start.eq(start[1])]
    with m.Elif(block.done):
        m.d.sync += [item.eq(following), group_start.eq(following)]
    with m.Elif(lane.step):
        m.d.sync += item.eq(Mux(lane.last, group_start, following))
