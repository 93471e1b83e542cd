"""Lists a compiled network: what the core runs after fusion, and what the host does."""

import math
from dataclasses import asdict
from typing import Any

from sw.layer import format_shape
from sw.network import HostGroup, Network
from sw.program import LayerEntry, Program
from sw.quantized import FusedMaxPool, QuantizedConcat, QuantizedConv, QuantizedGraph
from sw.view.listing import Listing, Numbering, Row
from sw.view.storage import Storage


def list_network(network: Network) -> Listing:
    shapes = {name: t.shape for graph in network.graphs for name, t in graph.tensors.items()}
    numbering = Numbering(network.shapes | shapes, network.inputs)
    programs, groups = iter(network.programs), {}
    rows: list[Row] = []
    for number, group in enumerate(network.groups, start=1):
        if isinstance(group, HostGroup):
            groups[number] = "host"
            rows += [numbering.row(layer, number, algorithm="host") for layer in group.layers]
        else:
            groups[number] = "accelerator"
            rows += _accelerator_rows(group, next(programs), number, numbering)
    return Listing(tuple(rows), groups, network.inputs, network.outputs, numbering.tensors)


def _accelerator_rows(
    graph: QuantizedGraph, program: Program, group: int, numbering: Numbering
) -> list[Row]:
    entries = {entry.name: entry for entry in program.layers}
    storage, rows = Storage(graph, program), []
    for layer in graph.layers:
        if not isinstance(layer, QuantizedConv):
            kind = "Concat" if isinstance(layer, QuantizedConcat) else "Mosaic"
            sides = numbering.of(layer.inputs), numbering.of([layer.output])
            rows.append(Row(layer.name, kind, group, *sides))
            continue
        sources = [layer.input] if layer.second_input is None else [layer.input, layer.second_input]
        entry, size = entries[layer.name], graph.tensors[layer.input].shape[1:]
        rows.append(
            Row(
                layer.name,
                "Conv" if layer.second_input is None else "Product" if layer.product else "Sum",
                group,
                numbering.of(sources),
                numbering.of([layer.output]),
                layer.weights.size * math.prod(layer.convolved_size(size)),
                layer.weights.size + layer.bias.size,
                _settings(layer, entry) | storage.of(layer, entry),
            )
        )
    return rows


def _settings(conv: QuantizedConv, entry: LayerEntry) -> dict[str, Any]:
    pool = "average" if conv.pool else "none"
    if isinstance(conv.pool, FusedMaxPool):
        pool = f"max {format_shape(conv.pool.kernel)} / {format_shape(conv.pool.stride)}"
    stages = {
        "relu": conv.relu,
        "leaky": conv.negative_multiplier is not None,
        "table": conv.table is not None,
    }
    return asdict(entry) | {
        "kernel": conv.weights.shape[2:],
        "stride": conv.stride,
        "padding": conv.padding,
        "dilation": conv.dilation,
        "groups": conv.groups,
        "relu": conv.relu,
        "activation": "+".join(name for name, used in stages.items() if used) or "none",
        "pool": pool,
    }
