"""Leaves out the pixels that nothing reads, such as those that a strided 1x1 convolution skips.

The layers that make such a tensor take the stride themselves. This comes after quantisation, so no
result changes.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hw.spec.arithmetic import FRACTION_BITS
from hw.spec.limits import MAX_STRIDE
from sw.graph import Names
from sw.layers.windows import Pair, ceil_div
from sw.network import QuantizedModel
from sw.network.quantized import ComputedLayer, QuantizedConv, QuantizedGraph, QuantizedLayer

_EVERY_PIXEL = 1, 1
#: A layer is subsampled only if it has this many times fewer pixels. A smaller saving could be lost
#: again, since a stride rules Winograd out, and a sum may need copies of its inputs.
_LEAST_SAVING = 3


def skip_unread_pixels(model: QuantizedModel) -> QuantizedModel:
    """A tensor that loses pixels gets a new name, as it is no longer the source model's."""
    layers = [layer for partition in model.groups for layer in partition.layers]
    names = Names([*model.shapes, *(layer.name for layer in layers)])
    groups = tuple(
        subsampled(each, names) if isinstance(each, QuantizedGraph) else each
        for each in model.groups
    )
    rewritten = replace(model, groups=groups)
    before = {name for graph in model.graphs for name in graph.tensors}
    after = {name: t.shape for graph in rewritten.graphs for name, t in graph.tensors.items()}
    renamed = before - after.keys()
    kept = {name: shape for name, shape in model.shapes.items() if name not in renamed}
    return replace(rewritten, shapes=kept | {n: after[n] for n in after if n not in before})


def subsampled(graph: QuantizedGraph, names: Names) -> QuantizedGraph:
    rewriter = _Rewriter(graph, names)
    layers = tuple(each for layer in graph.layers for each in rewriter.rewrite(layer))
    return replace(graph, layers=layers, tensors=rewriter.tensors)


def _steps(graph: QuantizedGraph) -> dict[str, Pair]:
    """Returns, for each tensor that loses pixels, the rows and columns between those it keeps."""
    reads: defaultdict[str, list[Pair]] = defaultdict(list)
    reads.update({name: [_EVERY_PIXEL] for name in graph.outputs})
    steps = {}
    for layer in reversed(graph.layers):
        rows, columns = (math.gcd(*axis) for axis in zip(*reads[layer.output], (0, 0), strict=True))
        step = max(rows, 1), max(columns, 1)
        size = graph.tensors[layer.output].shape[1:]
        saves = math.prod(size) >= _LEAST_SAVING * math.prod(map(ceil_div, size, step))
        if saves and _can_skip(layer, step):
            steps[layer.output] = step
        for name in layer.inputs:
            reads[name].append(_reads(layer, steps.get(layer.output, _EVERY_PIXEL)))
    return steps


def _can_skip(layer: QuantizedLayer, step: Pair) -> bool:
    stride = _times(layer.stride, step) if isinstance(layer, QuantizedConv) else step
    return isinstance(layer, ComputedLayer) and layer.pool is None and max(stride) <= MAX_STRIDE


def _reads(layer: QuantizedLayer, step: Pair) -> Pair:
    """Returns the step between the input pixels that a layer needs, given that of its output."""
    if not isinstance(layer, QuantizedConv):
        return step
    pointwise = layer.weights.shape[2:] == (1, 1) and not any(layer.padding)
    return _times(layer.stride, step) if pointwise else _EVERY_PIXEL


class _Rewriter:
    def __init__(self, graph: QuantizedGraph, names: Names) -> None:
        self._names, self._steps, self._original = names, _steps(graph), graph.tensors
        self._renamed: dict[str, str] = {}
        self.tensors = {name: t for name, t in graph.tensors.items() if name not in self._steps}

    def rewrite(self, layer: QuantizedLayer) -> Iterator[QuantizedLayer]:
        """Yields the layer, after the copies that give an element-wise one inputs of its size."""
        step, inputs = self._step(layer.output), [self._renamed.get(n, n) for n in layer.inputs]
        if isinstance(layer, QuantizedConv):
            stride = _over(_times(layer.stride, step), self._step(layer.inputs[0]))
            layer = replace(layer, stride=stride)
        else:
            for index, name in enumerate(layer.inputs):
                if self._step(name) != step and self._original[name].shape[1:] != (1, 1):
                    copy = self._copy(inputs[index], name, step)
                    inputs[index] = copy.output
                    yield copy
        if step != _EVERY_PIXEL:
            self._renamed[layer.output] = self._add_tensor(layer.output, step)
        output = self._renamed.get(layer.output, layer.output)
        yield replace(layer, inputs=tuple(inputs), output=output)

    def _step(self, name: str) -> Pair:
        return self._steps.get(name, _EVERY_PIXEL)

    def _add_tensor(self, name: str, step: Pair) -> str:
        tensor, fresh = self._original[name], self._names.fresh(f"{name}/subsampled")
        channels, height, width = tensor.shape
        shape = channels, ceil_div(height, step[0]), ceil_div(width, step[1])
        self.tensors[fresh] = replace(tensor, name=fresh, shape=shape)
        return fresh

    def _copy(self, source: str, name: str, step: Pair) -> QuantizedConv:
        """Returns a layer that takes the codes of the tensor `name` at `step`, from `source`."""
        output, ones = self._add_tensor(name, step), np.ones(self._original[name].shape[0], int)
        return QuantizedConv(
            name=output, inputs=(source,), output=output, groups=len(ones),
            weights=ones.astype(np.int8).reshape(-1, 1, 1, 1), bias=np.zeros_like(ones, np.int32),
            multiplier=(ones << FRACTION_BITS).astype(np.int32),
            shift=np.zeros_like(ones, np.uint8), stride=_over(step, self._step(name)),
        )  # fmt: skip


def _times(first: Pair, second: Pair) -> Pair:
    return first[0] * second[0], first[1] * second[1]


def _over(first: Pair, second: Pair) -> Pair:
    return first[0] // second[0], first[1] // second[1]
