"""Loops and address arithmetic that the stages of the convolution engine share."""

from collections.abc import Callable

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data

from hw.layouts import per_algorithm
from hw.lib.loops import Loop
from hw.lib.pipeline import pair_up, register
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS


def times(count: Value, stride: Value) -> list[Value]:
    """Returns the partial products of `count * stride`, for `add_up`. No DSP is free for it."""
    return [Mux(bit, stride, 0).shift_left(place) for place, bit in enumerate(count)]


def add_up(m: Module, *terms: Value) -> Signal:
    """Returns the sum of `terms` as a scratchpad address, `latency.ADDRESS` cycles later."""
    level = list(terms)
    for _ in range(latency.ADDRESS):
        level = [
            register(m, Value.cast(sum(pair))[:ADDRESS_BITS], name="address")
            for pair in pair_up(level)
        ]
    (address,) = level
    return address


def final_position(m: Module, job: data.View) -> Signal:
    """Returns the index of the last position of an item, from the job's second cycle on."""
    return register(m, per_algorithm(job.algorithm, lambda a: a.positions - 1))


def item_loops(
    m: Module,
    config: Config,
    job: data.View,
    advance: Value,
    *,
    final_block: Value,
    turn_of: Callable[[Value], Value] = lambda lane: lane,
) -> tuple[Loop, Loop, Loop]:
    """Returns three nested loops: a bundle's lanes, output blocks, and bundles.

    With `turn_of`, the first counts turns, each of which may have several lanes.
    """
    in_last_bundle = Signal()
    final_lane = Mux(in_last_bundle, job.last_lanes, config.array.lanes - 1)
    lane = Loop(m, turn_of(final_lane), advance)
    block = Loop(m, final_block, lane.done)
    bundle = Loop(m, job.bundles, block.done)
    m.d.comb += in_last_bundle.eq(bundle.last)
    return lane, block, bundle


def walk_items(
    m: Module,
    item: data.View,
    following: Value,
    lane: Loop,
    block: Loop,
    start: tuple[Value, Value],
) -> None:
    """Keeps `item` at the item that the loops of `item_loops` have reached.

    It becomes `following` with each lane, and returns to the bundle's first item for each further
    block. `start` is a condition, and the item to load when that holds.
    """
    bundle_start = Signal.like(item, reset_less=True)
    with m.If(lane.first):
        m.d.sync += bundle_start.eq(item)
    returns = lane.last & ~block.last
    with m.If(start[0]):
        m.d.sync += item.eq(start[1])
    with m.Elif(lane.advance & ~(returns & lane.first)):
        m.d.sync += item.eq(Mux(returns, bundle_start, following))
