"""Restates a quantised graph as operations on stored tensors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.arithmetic import CODE_OFFSET, RESCALE_INPUT_BITS
from hw.spec.descriptors import PADDING_BYTES
from hw.spec.errors import UserError
from hw.spec.limits import MAX_DILATION, MAX_PADDING, MAX_STRIDE, MAX_UPSAMPLING, PACKED_CHANNELS
from sw.layers.windows import ceil_div
from sw.network.quantized import (
    ComputedLayer,
    FusedGlobalAverage,
    FusedMaxPool,
    QuantizedConcat,
    QuantizedConv,
    QuantizedGraph,
    QuantizedLayer,
    QuantizedProduct,
    QuantizedSpatialConcat,
    QuantizedTensor,
)
from sw.schedule.lowering.geometry import Window
from sw.schedule.lowering.operations import Destination, Fold, LoweredGraph, Node, Operation, Tensor
from sw.schedule.lowering.order import running_order


def lower(graph: QuantizedGraph, width: int, *, aligned_rows: bool = False) -> LoweredGraph:
    """Returns `graph` for a core whose blocks have `width` channels.

    Concatenations become no operation at all: their inputs' layers write straight into the result.
    """
    computed = {layer.output: layer for layer in graph.layers if isinstance(layer, ComputedLayer)}
    joined = {
        name
        for layer in graph.layers
        if not isinstance(layer, ComputedLayer)
        for name in layer.inputs
    }
    tensors = {}
    for name in graph.inputs:
        channels = graph.tensors[name].shape[0]
        packing = channels if channels <= PACKED_CHANNELS else width
        tensors[name] = _stored(graph.tensors[name], tuple(range(channels)), packing)
        if aligned_rows and packing < width:
            tensors[name] = replace(tensors[name], spare_columns=-tensors[name].size[1] % width)

    nodes: list[Node] = []
    index = 0
    for layer in running_order(graph, joined):
        destinations, slots = _destinations(layer, graph, width)
        target = tensors[layer.output] = _stored(graph.tensors[layer.output], slots, width)
        operations = []
        for name, destination in destinations.items():
            operation = _operation(index, computed[name], graph, tensors, target, destination)
            _check_limits(operation)
            packed = operation.source.block_channels < width
            operations.append(_folded(operation, width) if packed else operation)
            index += 1
        nodes.append(Node(target, tuple(operations)))

    inputs, outputs = (
        {name: tensors[name] for name in names} for names in (graph.inputs, graph.outputs)
    )
    return LoweredGraph(tuple(nodes), inputs, outputs)


def _destinations(
    layer: QuantizedLayer, graph: QuantizedGraph, width: int
) -> tuple[dict[str, Destination], tuple[int, ...]]:
    """Returns where each computed layer behind `layer` writes, and the slots of its channels."""
    channels, height, columns = graph.tensors[layer.output].shape
    whole, slots = (range(height), range(columns)), list(range(channels))
    destinations = {}
    if isinstance(layer, QuantizedConcat):
        slots = []
        for name in layer.inputs:
            block = slots[-1] // width + 1 if slots else 0
            destinations[name] = Destination(block, whole, "second" if block else "first")
            slots += range(block * width, block * width + graph.tensors[name].shape[0])
    elif isinstance(layer, QuantizedSpatialConcat):
        for name, origin in zip(layer.inputs, layer.origins, strict=True):
            size = graph.tensors[name].shape[1:]
            ys, xs = (
                whole[axis][origin[axis] :: layer.step[axis]][: size[axis]] for axis in range(2)
            )
            destinations[name] = Destination(0, (ys, xs), "none")
    else:
        destinations[layer.output] = Destination(0, whole, "none")
    return destinations, tuple(slots)


def _stored(tensor: QuantizedTensor, slots: tuple[int, ...], block_channels: int) -> Tensor:
    pad_bytes = (
        np.resize(tensor.zero_point[:PACKED_CHANNELS], PADDING_BYTES).astype(np.uint8).tobytes()
    )
    _, height, width = tensor.shape
    return Tensor(tensor.name, (height, width), slots, block_channels, pad_bytes, tensor.bits // 8)


def _operation(
    index: int,
    layer: ComputedLayer,
    graph: QuantizedGraph,
    tensors: dict[str, Tensor],
    target: Tensor,
    destination: Destination,
) -> Operation:
    conv, product = _as_convolution(layer), isinstance(layer, QuantizedProduct)
    source, *others = (tensors[name] for name in layer.inputs)
    (rows, row_pool), (columns, column_pool) = (_windows(conv, source, axis) for axis in range(2))
    bias = _centred_bias(conv, graph, product=product)
    magnitudes = np.abs(conv.weights, dtype=np.int16).sum(axis=(1, 2, 3), dtype=np.int64)
    narrow = (
        target.pixel_words == 1
        and not isinstance(conv.pool, FusedGlobalAverage)
        # No input may give a sum too wide for the exact division by the gain.
        and int((np.abs(bias) + CODE_OFFSET * magnitudes).max()) < 1 << RESCALE_INPUT_BITS - 1
    )
    return Operation(
        index=index,
        layer=conv,
        source=source,
        second=others[0] if others else None,
        product=product,
        target=target,
        destination=destination,
        weights=conv.weights,
        groups=conv.groups,
        bias=bias,
        windows=(rows, columns),
        pools=(row_pool, column_pool),
        narrow=narrow,
    )


def _as_convolution(layer: ComputedLayer) -> QuantizedConv:
    """The core runs a sum or product of two tensors as a depthwise 1x1 convolution of both."""
    if isinstance(layer, QuantizedConv):
        return layer
    channels = len(layer.weights)
    unused = dict.fromkeys(("bias", "multiplier"), np.zeros(channels, np.int32))
    fields: dict[str, Any] = unused | vars(layer) | {"weights": layer.weights[..., None, None]}
    return QuantizedConv(**fields, groups=channels)


def _windows(conv: QuantizedConv, source: Tensor, axis: int) -> tuple[Window, Window]:
    """Returns the convolution's window and the pooling's window along one axis."""
    kernel = conv.weights.shape[2 + axis]
    window = Window(
        source.size[axis], kernel, conv.stride[axis], conv.padding[axis], conv.dilation[axis]
    )
    pixels = conv.unpooled_size(source.size)[axis]
    if isinstance(pool := conv.pool, FusedMaxPool):
        return window, Window(pixels, pool.kernel[axis], pool.stride[axis], pool.padding[axis])
    return window, Window(pixels, kernel=pixels if pool else 1)


def _centred_bias(
    conv: QuantizedConv, graph: QuantizedGraph, *, product: bool
) -> NDArray[np.int64]:
    """Returns the biases that make up for the array's using `CODE_OFFSET` as every zero point."""
    zero_points = np.stack([graph.tensors[name].zero_point for name in conv.inputs], axis=1)
    offsets = CODE_OFFSET - zero_points.astype(np.int64).reshape(conv.groups, -1)
    offsets = np.repeat(offsets, len(conv.weights) // conv.groups, axis=0)
    terms = conv.weights.sum(axis=(2, 3), dtype=np.int64) * offsets
    return np.array(terms.T if product else [conv.bias + terms.sum(axis=1)], np.int64)


def _folded(operation: Operation, width: int) -> Operation:
    """Rewrites a convolution of a packed image so that each word holds several of its pixels.

    An RGB pixel alone would use 3 of a word's 16 channels. With 5 pixels in each word, a whole row
    of a 3x3 kernel is one tap, and the layer takes 3 steps instead of 9.
    """
    image, (rows, columns) = operation.source, operation.windows
    channels = image.block_channels
    word_pixels = width // channels
    stride = max(s for s in range(1, word_pixels + 1) if columns.stride % s == 0)
    tap_pixels = word_pixels // stride * stride
    taps = ceil_div(max(len(columns.reach(range(1))) - word_pixels, 0), tap_pixels) + 1

    outputs, inputs = operation.weights.shape[:2]
    weights = np.zeros((outputs, width, rows.kernel, taps), np.int8)
    output = np.arange(outputs)[:, None]
    channel = output // (outputs // operation.groups) * inputs + np.arange(inputs)
    for column in range(columns.kernel):
        tap = min(column * columns.dilation // tap_pixels, taps - 1)
        pixel = column * columns.dilation - tap * tap_pixels
        weights[output, pixel * channels + channel, :, tap] = operation.weights[..., column]

    window = Window(0, taps, columns.stride // stride, 0, tap_pixels // stride)
    window = replace(window, size=window.reach(range(operation.pools[1].size)).stop)
    height = len(rows.reach(range(operation.pools[0].size)))
    folded = Tensor(
        image.name, (height, window.size), tuple(range(width)), width, image.pad_bytes,
        fold=Fold(image, stride, rows.pad, columns.pad),
    )  # fmt: skip
    windows = replace(rows, size=height, pad=0), window
    return replace(operation, source=folded, weights=weights, groups=1, windows=windows)


def _check_limits(operation: Operation) -> None:
    layer = operation.layer
    for source in operation.sources if operation.second else ():
        if source.slots[-1] >= len(layer.weights) or source.block_channels <= PACKED_CHANNELS:
            raise ValueError(f"element-wise layer '{layer.name}' cannot read '{source.name}'")
    for what, values, most in (
        ("stride", layer.stride, MAX_STRIDE),
        ("dilation", layer.dilation, MAX_DILATION),
        ("padding", layer.padding, MAX_PADDING),
        ("upsampling", [operation.destination.coordinates[1].step], MAX_UPSAMPLING),
    ):
        if max(values) > most:
            raise UserError(
                f"layer '{layer.name}': {what} {max(values)} is over the limit of {most}"
            )
