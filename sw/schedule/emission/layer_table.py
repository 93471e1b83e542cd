"""Summarises a program by layer, for `inspect` and the layer counters."""

from collections import Counter, defaultdict

from hw.spec.descriptors import Conv, Kind, Weights
from sw.network.program import LayerEntry, Span
from sw.schedule.emission.emitter import Emitter
from sw.schedule.search.fusion import Segment

#: The input and output of a layer that later ones crop away, and that never runs.
_NOWHERE = Span("scratchpad", 0, 0), Span("scratchpad", 0, 0)


def layer_table(
    segments: list[Segment], emitter: Emitter, times: list[int]
) -> tuple[LayerEntry, ...]:
    """Returns an entry for each operation. `times` has the cycle at which each descriptor ends."""
    table, booked = emitter.table, 0
    cycles: Counter[int] = Counter()
    weight_ends: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for descriptor, owner, time in zip(table.descriptors, table.owners, times, strict=True):
        if isinstance(descriptor, Conv):
            # Two engines compute, so a descriptor may end before one that was booked earlier.
            cycles[owner] += max(time - booked, 0)
            booked = max(booked, time)
        elif isinstance(descriptor, Weights):
            # The odd beats follow the even ones, and are as many.
            weight_ends[owner][descriptor.offset] = 2 * descriptor.odd_offset - descriptor.offset

    entries, counts = [], Counter(table.owners)
    for operation, plan in (each for segment in segments for each in segment.tiling.plans.items()):
        ends = weight_ends[operation.index]
        entries.append(
            LayerEntry(
                operation.layer.name,
                plan.algorithm.name.lower(),
                operation.weights.shape[1] * len(plan.taps[0]) * len(plan.taps[1]),
                operation.destination.split,
                *emitter.tensors.get(operation, _NOWHERE),
                weight_address=Span(
                    "constants", min(ends, default=0), max(ends.values(), default=0)
                ),
                weight_bytes=sum(ends.values()) - sum(ends),
                descriptors=counts[operation.index],
                predicted_cycles=cycles[operation.index],
                engine="depthwise" if plan.engine.kind == Kind.DEPTHWISE else "array",
            )
        )
    return tuple(entries)
