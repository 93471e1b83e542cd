"""Moves some of the depthwise engine's work to the array, where that would otherwise wait."""

from dataclasses import replace

from hw.spec.descriptors import Kind
from hw.spec.winograd import Algorithm
from sw.schedule.lowering.geometry import cut_evenly
from sw.schedule.search.plans import Cost, plans_for
from sw.schedule.search.tiling import Tiling


def balanced(tiling: Tiling) -> Tiling | None:
    """Returns the tiling with the first blocks of one layer on the array, if that should pay.

    The layer is a sum, a product or a copy, which both engines run at the same pace.
    """
    costs: dict[Kind, list[Cost]] = {Kind.CONV: [], Kind.DEPTHWISE: []}
    movable = []
    for operation, plan in tiling.plans.items():
        rows, columns, blocks = (each.largest[operation] for each in tiling.cuts)
        costs[plan.engine.kind].append(cost := plan.cost((rows, columns, blocks)))
        if plan.engine.kind == Kind.DEPTHWISE and operation.weights.shape[2:] == (1, 1):
            movable.append((cost.compute, blocks, plan))
    if not movable:
        return None
    cycles, blocks, plan = max(movable, key=lambda each: each[0])
    # The depthwise engine also stands still while the array reads.
    excess = sum(each.compute for each in costs[Kind.DEPTHWISE]) + sum(
        each.reads - each.compute for each in costs[Kind.CONV]
    )
    moved = min(int(blocks * excess / max(2 * cycles, 1) + 0.25), blocks)
    plans = {
        each.most_blocks: each
        for each in plans_for(plan.operation, plan.config, Algorithm.DIRECT)
        if each.part_steps(each.most_blocks).total() == 1
    }
    if moved < 1 or not plans:
        return None
    on_array = plans.get(len(cut_evenly(range(moved), max(plans))[0]))
    return replace(tiling, on_array={plan.operation: (on_array, moved)}) if on_array else None
