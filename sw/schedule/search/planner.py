"""Chooses each operation's plan, and so its algorithm, for the tiles that it is given."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.descriptors import Kind
from hw.spec.winograd import Algorithm
from sw.layers.windows import ceil_div
from sw.schedule.lowering.operations import LoweredGraph, Operation
from sw.schedule.lowering.taps import saves_steps
from sw.schedule.search.cuts import Lengths
from sw.schedule.search.plans import MOST_BLOCKS, Extent, Plan, depthwise_plans, plans_for

#: The array cannot start until a chunk's weights are in, unless they load during the layer before.
#: A plan is charged this much of one chunk's load for that, which favours smaller chunks.
_LEAD_IN = 0.15
#: Where one engine follows the other chunk by chunk, it waits for about this much of one chunk.
_CHUNK_EXPOSED = 0.7
#: The part of a plan's reads that is taken to hold up others, without and with a depthwise engine.
#: It favours large chunks.
_READS_CONTENDED = 0.03, 0.3


class Choice(NamedTuple):
    """The plan for an operation's tiles, with the fields of `Cost` summed over all of them."""

    plan: Plan
    kind: Kind  #: Of the plan's engine.
    regions: int  #: In how many tiles by rows and columns it runs.
    tiles: int  #: In how many in all.
    compute: int
    streamed: int
    weight_bytes: int
    reads: int
    descriptors: int
    #: These are for the largest tile.
    occupancy: float
    suspends: bool
    chunks: int


class Chooser:
    """Chooses among the plans of one operation, and remembers each choice."""

    def __init__(self, plans: list[Plan], *, trails: bool) -> None:
        """`trails` says that the two engines may take this operation and a neighbour in turns."""
        self._plans, self._trails = plans, trails
        self.kind, operation = plans[0].engine.kind, plans[0].operation
        self.algorithms = {plan.algorithm for plan in plans}
        self.whole = operation.pools[0].size, operation.pools[1].size, operation.blocks
        self._contended = _READS_CONTENDED[plans[0].config.array.depthwise_lanes > 0]
        self._best, self.choose = cache(self._find_best), cache(self._choose)

    @cached_property
    def untiled(self) -> Choice:
        rows, columns, blocks = (((length, 1),) for length in self.whole)
        choice = self.choose(rows, columns, blocks, False, False)
        assert choice
        return choice

    def _choose(
        self, rows: Lengths, columns: Lengths, blocks: Lengths, one_chunk: bool, stay: bool
    ) -> Choice | None:
        """Takes the plan that is quickest on the largest tile.

        There is always one, unless `one_chunk` asks for more blocks than a chunk holds, or
        `stay` for weights that stay in the core, and whose loading then does not count.
        """
        largest = max(rows)[0], max(columns)[0], max(blocks)[0]
        if (plan := self._best(largest, one_chunk, stay)) is None:
            return None
        compute = streamed = weight_bytes = reads = descriptors = 0
        for (y, ys), (x, xs), (z, zs) in product(rows, columns, blocks):
            cost, count = plan.cost((y, x, z)), ys * xs * zs
            compute += count * cost.compute
            streamed += count * cost.streamed
            weight_bytes += count * cost.weight_bytes
            reads += count * cost.reads
            descriptors += count * cost.descriptors
        cost, chunks = plan.cost(largest), ceil_div(max(largest[2], 1), plan.most_blocks)
        ys, xs, zs = (sum(count for _, count in each) for each in (rows, columns, blocks))
        return Choice(
            plan, self.kind, ys * xs, ys * xs * zs, compute, streamed, weight_bytes, reads,
            descriptors, cost.occupancy, cost.suspends, chunks,
        )  # fmt: skip

    def _find_best(self, extent: Extent, one_chunk: bool, stay: bool) -> Plan | None:
        sizes = {extent[2]} if one_chunk else _even_sizes(max(extent[2], 1))
        plans = [plan for plan in self._plans if plan.most_blocks in sizes]
        if stay:
            plans = [plan for plan in plans if plan.cost(extent).occupancy <= 1]
        # Tiles of fewer pixels overlap the engines by rows instead.
        by_chunks = self._trails and extent[:2] == self.whole[:2]

        def cycles(plan: Plan) -> float:
            cost = plan.cost(extent)
            chunks = ceil_div(max(extent[2], 1), plan.most_blocks)
            waits = _CHUNK_EXPOSED * cost.compute / chunks if by_chunks else 0
            shared = cost.compute + waits + self._contended * cost.reads
            # What it costs the other engine is of no account while both wait for weights.
            lead_in = _LEAD_IN * cost.loading / chunks
            return shared if stay else max(shared, cost.streamed) + lead_in

        return min(plans, key=cycles, default=None)


class Planner:
    """Makes choosers and remembers them, for any number of configurations."""

    def __init__(self) -> None:
        self._plans = cache(lambda *key: list(plans_for(*key)))
        self._depthwise_plans = cache(lambda *key: list(depthwise_plans(*key)))
        self._choosers = cache(self._make_chooser)

    def choosers(
        self, lowered: LoweredGraph, config: Config, allowed: tuple[Algorithm, ...]
    ) -> dict[Operation, Chooser]:
        # No plan depends on the scratchpad's size, or on which other algorithms are built.
        core = replace(config, winograd=(), buffers=replace(config.buffers, scratchpad_words=0))
        beside = [each for each in lowered.operations if self._depthwise_plans(each, core)]
        read, written = {t for each in beside for t in each.sources}, {op.target for op in beside}
        trails = {
            each: each.target in read or (each.channelwise and each.source in written)
            for each in lowered.operations
        }
        return {
            each: self._choosers(each, core, _suitable(each, allowed), trails[each])
            for each in lowered.operations
        }

    def _make_chooser(
        self, operation: Operation, core: Config, algorithms: tuple[Algorithm, ...], trails: bool
    ) -> Chooser:
        if beside_the_array := self._depthwise_plans(operation, core):
            return Chooser(beside_the_array, trails=True)
        plans = [plan for each in algorithms for plan in self._plans(operation, core, each)]
        return Chooser(plans, trails=trails)


def _suitable(operation: Operation, allowed: tuple[Algorithm, ...]) -> tuple[Algorithm, ...]:
    """Returns those `allowed` algorithms that suit the operation, or else the direct one."""
    return tuple(
        each
        for each in allowed
        if each == Algorithm.DIRECT or (operation.narrow and saves_steps(operation.windows, each))
    ) or (Algorithm.DIRECT,)


@cache
def _even_sizes(blocks: int) -> set[int]:
    """Returns the chunk sizes that cut this many blocks into different numbers of chunks."""
    return {ceil_div(blocks, ceil_div(blocks, most)) for most in range(1, MOST_BLOCKS + 1)}
