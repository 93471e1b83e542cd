"""Chooses each operation's plan, and so its algorithm, for the tiles that it is given."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.winograd import Algorithm
from sw.layers.windows import ceil_div
from sw.schedule.lowering.operations import Operation
from sw.schedule.lowering.taps import saves_steps
from sw.schedule.search.cuts import Lengths
from sw.schedule.search.plans import MOST_BLOCKS, Extent, Plan, depthwise_plans, plans_for


class Choice(NamedTuple):
    """The plan for an operation's tiles, with the fields of `Cost` summed over all of them."""

    plan: Plan
    compute: int
    streamed: int
    weight_bytes: int
    occupancy: float  #: Of the largest tile.


class Chooser:
    """Chooses among the plans of one operation, and remembers each choice."""

    def __init__(self, plans: list[Plan]) -> None:
        self._plans = plans
        self._best, self.choose = cache(self._find_best), cache(self._choose)

    def _choose(
        self, rows: Lengths, columns: Lengths, blocks: Lengths, one_chunk: bool
    ) -> Choice | None:
        """Takes the plan that is quickest on the largest tile.

        There is always one, unless `one_chunk` asks for more blocks than a chunk holds.
        """
        largest = max(rows)[0], max(columns)[0], max(blocks)[0]
        if (plan := self._best(largest, one_chunk)) is None:
            return None
        compute = streamed = weight_bytes = 0
        for (y, ys), (x, xs), (z, zs) in product(rows, columns, blocks):
            cost, count = plan.cost((y, x, z)), ys * xs * zs
            compute += count * cost.compute
            streamed += count * cost.streamed
            weight_bytes += count * cost.weight_bytes
        return Choice(plan, compute, streamed, weight_bytes, plan.cost(largest).occupancy)

    def _find_best(self, extent: Extent, one_chunk: bool) -> Plan | None:
        sizes = {extent[2]} if one_chunk else _even_sizes(max(extent[2], 1))
        plans = [plan for plan in self._plans if plan.most_blocks in sizes]
        return min(plans, key=lambda plan: plan.cost(extent).streamed, default=None)


class Planner:
    """Makes choosers and remembers them, for any number of configurations."""

    def __init__(self) -> None:
        self._plans = cache(lambda *key: list(plans_for(*key)))
        self._choosers = cache(self._make_chooser)

    def chooser(
        self, operation: Operation, config: Config, allowed: tuple[Algorithm, ...]
    ) -> Chooser:
        """Offers those `allowed` algorithms that suit the operation, or else the direct one."""
        algorithms = tuple(
            each
            for each in allowed
            if each == Algorithm.DIRECT
            or (operation.narrow and saves_steps(operation.windows, each))
        )
        # No plan depends on the scratchpad's size, or on which other algorithms are built.
        core = replace(config, winograd=(), buffers=replace(config.buffers, scratchpad_words=0))
        return self._choosers(operation, core, algorithms or (Algorithm.DIRECT,))

    def _make_chooser(
        self, operation: Operation, core: Config, algorithms: tuple[Algorithm, ...]
    ) -> Chooser:
        beside_the_array = list(depthwise_plans(operation, core))
        return Chooser(
            beside_the_array
            or [plan for each in algorithms for plan in self._plans(operation, core, each)]
        )


@cache
def _even_sizes(blocks: int) -> set[int]:
    """Returns the chunk sizes that cut this many blocks into different numbers of chunks."""
    return {ceil_div(blocks, ceil_div(blocks, most)) for most in range(1, MOST_BLOCKS + 1)}
