"""Chooses the order in which a graph's layers run, so that more of them can be fused."""

from collections import defaultdict
from collections.abc import Container
from math import prod

from sw.network.quantized import (
    ComputedLayer,
    QuantizedConv,
    QuantizedGraph,
    QuantizedLayer,
    QuantizedSum,
)


def running_order(graph: QuantizedGraph, joined: Container[str]) -> list[QuantizedLayer]:
    """Returns the layers that make nodes, which are all but the parts of `joined` tensors.

    They keep the graph's order, with two exceptions. A layer whose result only leaves the core
    follows the last of its inputs at once, so that later layers' work hides its stores. A
    convolution that widens a tensor for one sum, as a projection shortcut does, waits for that sum.
    """
    layers = [layer for layer in graph.layers if layer.output not in joined]
    made = {layer.output: index for index, layer in enumerate(layers)}
    readers: defaultdict[str, list[QuantizedLayer]] = defaultdict(list)
    for layer in graph.layers:
        for name in layer.inputs:
            readers[name].append(layer)

    def only_sum(layer: QuantizedLayer) -> QuantizedSum | None:
        output, source = (graph.tensors[name].shape for name in (layer.output, layer.inputs[0]))
        match layer, readers[layer.output]:
            case QuantizedConv(), [QuantizedSum() as reader] if reader.output in made:
                return reader if prod(output) > prod(source) else None
        return None

    def place(layer: QuantizedLayer) -> tuple[float, int]:
        latest = max(made.get(name, -1) for name in layer.inputs)
        if reader := only_sum(layer):
            # Of a sum's two, the one whose input is newer goes first.
            return place(reader)[0], -2 - latest
        leaves = isinstance(layer, ComputedLayer) and not readers[layer.output]
        return latest + 0.5 if leaves else made[layer.output], 0

    return sorted(layers, key=place)
