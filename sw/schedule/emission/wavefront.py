"""Cuts the work within a tile into slices of rows, and says in which order the nodes take them.

A slice can start once its own inputs are there, and frees them when it ends. So loads, stores and
both engines overlap within one tile, even with one buffer for each tensor.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from sw.schedule.lowering.geometry import Box, cut, indices_within
from sw.schedule.lowering.operations import Node, Operation, Tensor
from sw.schedule.search.cuts import Key
from sw.schedule.search.tiling import Tiling

#: What one tile needs of every tensor and operation.
Tile = Mapping[Key, Box]


def turns(tiling: Tiling, tile: Tile, height: int | None) -> Iterator[tuple[Node, list[range]]]:
    """Yields a tile's nodes in running order, each with the slices of its rows to compute then.

    The last node's slices have `height` rows. If all the weights stay in the core, the nodes move
    down the tile as a wavefront, each one slice behind the node before it. Otherwise each node has
    a single turn, in which one chunk after another goes through all of its slices.
    """
    nodes = tiling.nodes
    whole = {node: _rows(node, tile) for node in nodes}
    stops = [each.stop for each in cut(whole[nodes[-1]], height)[:-1]] if height else []
    fronts = [_front(tiling, tile, stop) for stop in stops]
    slices = {}
    for node, rows in whole.items():
        edges = [rows.start]
        for front in fronts:
            edges.append(max(front[node], edges[-1]))
        slices[node] = [range(*each) for each in pairwise([*edges, rows.stop])]

    if not tiling.weights_stay:
        yield from ((node, list(filter(None, slices[node]))) for node in nodes if whole[node])
        return
    for wave in range(len(fronts) + len(nodes)):
        for depth, node in enumerate(nodes):
            if 0 <= wave - depth <= len(fronts) and (rows := slices[node][wave - depth]):
                yield node, [rows]


def own_rows(node: Node, operation: Operation, rows: range) -> tuple[range, range]:
    """Returns an operation's rows within a slice of its node: after pooling, and before."""
    if node.averages:
        return range(1), rows
    outputs = indices_within(operation.coordinates(0), rows)
    return outputs, operation.pools[0].inputs(outputs)


def _rows(node: Node, tile: Tile) -> range:
    """Returns the rows that a node's slices cut. Those of an average are the rows that it sums."""
    return tile[node.operations[0] if node.averages else node.target][0]


def _front(tiling: Tiling, tile: Tile, stop: int) -> dict[Node, int]:
    """Returns the row that each node must have reached for the last one to reach `stop`."""
    wanted: dict[Tensor, int] = {tiling.nodes[-1].target: stop}
    front, last_rows = {}, _rows(tiling.nodes[-1], tile)
    for node in reversed(tiling.nodes):
        rows = _rows(node, tile)
        # A node that no other reads keeps pace with the last.
        in_step = rows.start + len(rows) * (stop - last_rows.start) // len(last_rows)
        count = max(wanted.get(node.target, in_step) - rows.start, 0)
        item = max(tiling.plans[operation].algorithm.tile for operation in node.operations)
        rows = rows[: count + -count % item]
        front[node] = rows.stop
        for operation in node.operations:
            _, pixels = own_rows(node, operation, rows)
            for source in operation.sources:
                wanted[source] = max(wanted.get(source, 0), operation.needs(source, 0, pixels).stop)
    return front
