"""A quick estimate of a tiled segment's cycles, which is good enough to rank tilings."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.descriptors import Kind
from sw.schedule.cost import timing
from sw.schedule.search.planner import Choice

#: A word that moves to or from DDR takes a scratchpad port for a cycle. The estimate assumes that
#: the convolution wanted that port, and so loses a cycle, for one word in this many.
_WORDS_PER_STALL = 4
#: What one more descriptor costs, in gaps between descriptors and in idle lanes.
_DESCRIPTOR_CYCLES = 30
#: The part of the weight memory that holds whole chunks, which the next tile can start with.
_REUSABLE = 0.8


class Work(NamedTuple):
    """The part of a tiling's cost that does not depend on where tensors live."""

    tiles: int
    cycles: float  #: If the two engines overlap perfectly.
    handover: float  #: What that grows by if, in each tile, each engine waits for the other.
    weight_bytes: float
    descriptors: int
    occupancy: float  #: The fraction that one tile's constants take of the fullest memory.
    most_slices: int


class Traffic(NamedTuple):
    """The words that a segment loads and stores."""

    words: int
    one_tile: int  #: Those of its first loads and its last stores.


def estimate_work(
    choices: Sequence[Choice], regions: int, tiles: int, most_slices: int, *, blocks_first: bool
) -> Work:
    """`choices` has each operation's, in order. `regions` counts tiles by rows and columns only."""
    in_tile = _fullest(choices, [each.occupancy for each in choices])
    # Between two uses of a constant come all others, or only those of the same blocks.
    between = [each.plan.occupancy if blocks_first else each.occupancy for each in choices]
    in_turn = _fullest(choices, between)
    kept = 1.0
    if in_turn > 1:
        kept = _REUSABLE * max(1 - (in_turn - max(between)), 0) / in_turn
    loaded = 1 - kept * (1 - 1 / regions)

    busy = dict.fromkeys((Kind.CONV, Kind.DEPTHWISE), 0.0)
    times, trailing = (
        [each.compute + (each.streamed - each.compute) * loaded for each in choices],
        0.0,
    )
    for index, (choice, time) in enumerate(zip(choices, times, strict=True)):
        plan, before = choice.plan, choices[max(index - 1, 0)]
        busy[plan.engine.kind] += time
        # A channelwise layer follows one on the other engine chunk by chunk.
        if plan.operation.channelwise and plan.engine.kind != before.plan.engine.kind:
            trailing += min(time, times[index - 1]) * (1 - 1 / min(choice.chunks, before.chunks))
    cycles = max(*busy.values(), sum(each.reads for each in choices))
    handover = max(sum(busy.values()) - cycles - trailing, 0)
    # In each tile, every operation waits for the one before it. The first waits only for a load,
    # which has usually finished, and so counts as half.
    cycles += tiles * (len(choices) - 0.5) * timing.DEPENDENCY_CYCLES
    return Work(
        tiles, cycles, handover, loaded * sum(each.weight_bytes for each in choices),
        sum(each.descriptors for each in choices), in_tile,
        1 if any(each.suspends for each in choices) else most_slices,
    )  # fmt: skip


def estimate_cycles(
    config: Config, work: Work, traffic: Traffic, *, doubled: bool
) -> tuple[int, float]:
    """Returns the cycles with loads and stores, and the best number of slices for a tile.

    With `doubled` buffers, only the first and the last tile have waits that slices could shorten.
    """
    beats = config.word_bytes // config.beat_bytes
    bytes_per_cycle = config.ddr.bytes_per_us / config.clocks.core_mhz
    weights = work.weight_bytes / bytes_per_cycle
    waiting = 1 / work.tiles if doubled else 1
    moving = beats * (traffic.one_tile if doubled else traffic.words)
    handover = work.handover * waiting

    # Slices overlap only with the chunks whose weights are in the core together.
    together = 1 / max(work.occupancy, 1)
    idle_bus = max(work.cycles - weights, 0) * min(2 * waiting, 1) * together
    hidden = min(moving, idle_bus) + handover * together
    each_slice = work.descriptors * min(2 * waiting, 1) * _DESCRIPTOR_CYCLES
    slices = min(max(sqrt(hidden / each_slice), 1), work.most_slices)
    exposed = moving + handover - hidden * (1 - 1 / slices)

    computing = work.cycles + each_slice * (slices - 1) + traffic.words / _WORDS_PER_STALL
    on_the_port = traffic.words * beats
    on_the_bus = weights + traffic.words * config.word_bytes / bytes_per_cycle
    # Where DDR is the limit, it is taken to idle for half as long as the engines wait.
    return round(max(computing + exposed, max(on_the_port, on_the_bus) + exposed / 2)), slices


def _fullest(choices: Sequence[Choice], occupancies: Sequence[float]) -> float:
    """Adds up the occupancies of each engine's operations, and returns the larger sum."""
    sums = dict.fromkeys((Kind.CONV, Kind.DEPTHWISE), 0.0)
    for choice, occupancy in zip(choices, occupancies, strict=True):
        sums[choice.plan.engine.kind] += occupancy
    return max(sums.values())
