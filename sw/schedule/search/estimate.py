"""A quick estimate of a tiled segment's cycles, which is good enough to rank tilings.

Its form follows how the engines share the read ports and DDR. Its weights are fitted to the cycle
model, on tilings of the benchmarks.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.descriptors import Kind
from sw.schedule.search.planner import Choice

#: What one more descriptor costs, in gaps between descriptors and in idle lanes.
_DESCRIPTOR_CYCLES = 40
#: What each operation waits for the one before it, in each tile.
_TURN_CYCLES = 20
#: What it costs to go through DDR at all, however few the words.
_DDR_CYCLES = 800
#: How much longer one engine waits for the other than if all slices were equal.
_HANDOVER_EXPOSED = 1.4
#: The part of a single buffer's refills that is waited for, of those that find no idle time.
_REFILLS_EXPOSED = 0.45
#: Where DDR is the limit, it idles for this part of the time that the engines wait.
_DDR_IDLE = 0.3
#: What is lost where DDR and the core are both fully busy, as a part of the time.
_BOTH_BUSY = 0.03
#: How many tiles of different blocks can be in progress together.
_TILES_TOGETHER = 1.5


class Tiles(NamedTuple):
    """How a segment is cut."""

    regions: int  #: Tiles by rows and columns.
    blocks: int  #: Tiles by blocks.
    blocks_first: bool
    handovers: int  #: How often one engine hands a buffer to the other.
    most_slices: int


class Work(NamedTuple):
    """The part of a tiling's cost that does not depend on where tensors live."""

    tiles: Tiles
    operations: int
    #: Cycles of the operations that run in only one of many tiles, and so overlap with nothing.
    alone: float
    array: float  #: Cycles of the array's engine.
    depthwise: float
    array_reads: int  #: Cycles in which the array's engine has the read ports.
    handover: float  #: For how long the busier engine would wait for the other, without slices.
    weight_bytes: float
    descriptors: int
    weights_stay: bool  #: Whether all of a tile's weights fit in the core at once.
    together: float  #: The part of a region's work that can go slice by slice.


class Traffic(NamedTuple):
    """What a segment loads and stores."""

    size: float  #: In bytes.
    #: On their two ports, added up: a tile's loads mostly wait for the stores before them.
    cycles: float
    reads: float  #: Cycles in which the stores have the read ports.
    ends: float  #: The cycles of its first loads and its last stores.


def estimate_work(choices: Sequence[Choice], tiles: Tiles) -> Work:
    """`choices` has each operation's, in order."""
    busy = {Kind.CONV: 0.0, Kind.DEPTHWISE: 0.0}
    in_tile, between_uses = busy.copy(), revisited(choices, tiles.blocks_first)
    alone = trailing = weight_bytes = earlier = 0.0
    reads = descriptors = 0
    before = choices[0]
    for choice in choices:
        kind = choice.kind
        loaded = 1 - _kept(choice, between_uses[kind], tiles) * (1 - 1 / choice.regions)
        time = choice.compute + (choice.streamed - choice.compute) * loaded
        weight_bytes += choice.weight_bytes * loaded
        if choice.tiles == 1 < tiles.regions * tiles.blocks:
            alone += time
            continue
        busy[kind] += time
        descriptors += choice.descriptors
        reads += choice.reads if kind is Kind.CONV else 0
        # A layer of one row is not sliced, so its weights need not stay.
        in_tile[kind] += choice.occupancy if choice.plan.operation.pools[0].size > 1 else 0
        # A channelwise layer follows one on the other engine chunk by chunk.
        if kind is not before.kind and choice.plan.operation.channelwise:
            trailing += min(time, earlier) * (1 - 1 / min(choice.chunks, before.chunks))
        before, earlier = choice, time

    occupancy = max(in_tile.values())
    apart = tiles.blocks / _TILES_TOGETHER if tiles.blocks_first else 1
    return Work(
        tiles, len(choices), alone, busy[Kind.CONV], busy[Kind.DEPTHWISE], reads,
        max(min(busy.values()) - trailing, 0), weight_bytes, descriptors, occupancy <= 1,
        1 / max(occupancy, *between_uses.values(), apart, 1),
    )  # fmt: skip


def revisited(choices: Sequence[Choice], blocks_first: bool) -> dict[Kind, float]:
    """Returns the occupancy of all that each engine runs between two uses of a constant."""
    totals = {Kind.CONV: 0.0, Kind.DEPTHWISE: 0.0}
    for each in choices:
        if each.regions > 1:
            totals[each.kind] += each.plan.occupancy if blocks_first else each.occupancy
    return totals


def _kept(choice: Choice, revisited: float, tiles: Tiles) -> float:
    """Returns the part of an operation's constants that stays from one region to the next."""
    if revisited <= 1:
        return 1
    if tiles.blocks_first and tiles.blocks > 1:
        return 0
    # A tile's chunks are taken in rotation, which saves the whole ones that other layers leave.
    room = max(1 - (revisited - choice.occupancy), 0)
    return int(room * choice.chunks / choice.occupancy) / choice.chunks if choice.occupancy else 0


def estimate_cycles(
    ddr_rate: float, work: Work, traffic: Traffic, *, doubled: bool
) -> tuple[int, float]:
    """Returns the cycles with loads and stores, and the best number of slices for a tile.

    `ddr_rate` is in bytes a cycle. With `doubled` buffers, only the first and the last tile have
    waits that slices could shorten.
    """
    tiles = work.tiles
    count, weights = tiles.regions * tiles.blocks, work.weight_bytes / ddr_rate
    memory = max(traffic.cycles, weights + traffic.size / ddr_rate)
    # The depthwise engine reads last, and has no buffer with which to catch up.
    others = work.array_reads + traffic.reads
    core = work.alone + max(work.array, work.depthwise + others)

    handover = work.handover / tiles.handovers if doubled else work.handover
    refills = 0 if doubled else traffic.cycles - traffic.ends
    waits = work.together * (traffic.ends + refills) + work.weights_stay * handover
    each_slice = (
        max(work.descriptors, 1) * (min(2 / count, 1) if doubled else 1) * _DESCRIPTOR_CYCLES
    )
    slices = min(max(sqrt(waits / each_slice), 1), tiles.most_slices)
    left = 1 - work.together * (1 - 1 / slices)

    # A single buffer is refilled during the other slices, and during the other operations.
    idle = max(core - weights, 0) * (1 - left / sqrt(work.operations)) * (1 - 1 / count)
    exposed = (
        traffic.ends * left
        + _HANDOVER_EXPOSED * handover / (slices if work.weights_stay else 1)
        + _REFILLS_EXPOSED * max(refills - idle, 0)
    )
    core += each_slice * (slices - 1) + count * work.operations * _TURN_CYCLES
    shorter, longer = (core, memory) if core < memory else (memory, core)
    contention = _BOTH_BUSY * shorter * (shorter / longer) ** 3
    cycles = max(core + exposed, memory + _DDR_IDLE * exposed) + contention
    return round(cycles + _DDR_CYCLES * bool(traffic.size)), slices


def least_cycles(config: Config, ddr_rate: float, untiled: Sequence[Choice], words: int) -> float:
    """Returns the time of the busier engine or of DDR, if `words` move and nothing is repeated."""
    busy = {Kind.CONV: 0.0, Kind.DEPTHWISE: 0.0}
    for each in untiled:
        busy[each.kind] += each.streamed
    size = sum(each.weight_bytes for each in untiled) + words * config.word_bytes
    return len(untiled) * _TURN_CYCLES + max(
        *busy.values(),
        size / ddr_rate,
        words * config.word_bytes / config.beat_bytes,
    )
