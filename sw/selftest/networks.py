"""The known networks. They are made of integers alone, so every machine builds the same ones."""

import hashlib
import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.arithmetic import FRACTION_BITS, WEIGHT_LIMIT
from hw.spec.config import Config
from sw.images import Preprocessing
from sw.layers.base import Shape
from sw.layers.ports import Port
from sw.network import Batches, Network
from sw.network.quantized import FusedMaxPool, QuantizedConv, QuantizedGraph, QuantizedTensor
from sw.schedule import schedule

_INPUT = "input"
_ZERO_POINT = 128
#: The standard deviation of weights drawn evenly from their whole range.
_WEIGHT_DEVIATION = 73
#: What `sw.driver.host_time.host_ms` gives for `classifier` on an x86-64 workstation.
CLASSIFIER_WORKSTATION_MS = 0.03


@dataclass(frozen=True)
class KnownNetwork:
    name: str
    graph: QuantizedGraph
    checksum: int  #: The CRC of the golden model's output, which is the same for every core.
    for_depthwise_engine: bool = False  #: On a core without one, it would test nothing new.

    def suits(self, config: Config) -> bool:
        return bool(config.array.depthwise_lanes) or not self.for_depthwise_engine

    def inputs(self) -> dict[str, NDArray[np.uint8]]:
        return {_INPUT: _pixels(self.graph.tensors[_INPUT].shape)}

    def is_right(self, codes: Batches) -> bool:
        (output,) = self.graph.outputs
        return zlib.crc32(codes[output].tobytes()) == self.checksum

    def scheduled(self, config: Config) -> Network:
        return _scheduled(self.graph, config)


def known_networks() -> list[KnownNetwork]:
    """Returns networks for activation traffic, the weights, the array and the depthwise engine."""
    copy = _Chain((16, 96, 96))
    copy.append(np.eye(16, dtype=np.int8).reshape(16, 16, 1, 1), gain=1 << FRACTION_BITS)

    weights = _Chain((1024, 1, 1))
    weights.convolve(512, kernel=1)

    network = _Chain((3, 48, 48))
    network.convolve(32, kernel=3, relu=True, pool=FusedMaxPool((2, 2), (2, 2), (0, 0)))
    network.convolve(64, kernel=3, relu=True)
    network.convolve(32, kernel=1)
    network.convolve(48, kernel=3)

    separable = _Chain((16, 28, 28))
    for kernel, stride in ((3, 1), (5, 2)):
        separable.convolve(48, kernel=1)
        separable.convolve(48, kernel=kernel, stride=(stride, stride), groups=48)
    return [
        KnownNetwork("DMA copy", copy.graph(), zlib.crc32(_pixels((16, 96, 96)).tobytes())),
        KnownNetwork("weight stream", weights.graph(), 0xBE997172),
        KnownNetwork("convolutions", network.graph(), 0x1DE98AAF),
        KnownNetwork("depthwise", separable.graph(), 0x4A4284B6, for_depthwise_engine=True),
    ]


def classifier(config: Config) -> Network:
    """Returns a network with an ImageNet classifier's input and output, and little in between.

    The host's work for a frame depends on those alone.
    """
    chain = _Chain((3, 224, 224))
    chain.convolve(8, kernel=1, stride=(56, 56))
    chain.convolve(1000, kernel=4, padding=(0, 0, 0, 0))
    network = _scheduled(chain.graph(), config)
    return replace(network, preprocessing=Preprocessing(), takes_pixels=True)


def _scheduled(graph: QuantizedGraph, config: Config) -> Network:
    shapes: dict[str, Shape] = {name: each.shape for name, each in graph.tensors.items()}
    inputs, outputs = (
        tuple(Port(name, name, shapes[name]) for name in names)
        for names in (graph.inputs, graph.outputs)
    )
    programs = (schedule(graph, config),)
    return Network((graph,), inputs, outputs, shapes, config=config, programs=programs)


class _Chain:
    """Builds a graph of convolutions, each of which reads the one before."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._tensors = [_tensor(_INPUT, shape)]
        self._layers: list[QuantizedConv] = []

    def convolve(self, channels: int, *, kernel: int, **settings: Any) -> None:
        """Adds a layer of arbitrary weights, scaled so that the codes keep their deviation."""
        shape = (channels, self._tensors[-1].shape[0] // settings.get("groups", 1), kernel, kernel)
        weights = _noise(shape).view(np.int8).clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
        gain = (1 << FRACTION_BITS) // (_WEIGHT_DEVIATION * math.isqrt(weights[0].size))
        self.append(weights, gain=gain, **{"padding": (kernel // 2,) * 4} | settings)

    def append(self, weights: NDArray[np.int8], *, gain: int, **settings: Any) -> None:
        source, name, channels = self._tensors[-1], f"conv{len(self._tensors)}", len(weights)
        layer = QuantizedConv(
            name=name,
            inputs=(source.name,),
            output=name,
            weights=weights,
            bias=np.zeros(channels, np.int32),
            multiplier=np.full(channels, gain, np.int32),
            shift=np.zeros(channels, np.uint8),
            **settings,
        )
        size = layer.unpooled_size(source.shape[1:])[0] // (2 if layer.pool else 1)
        self._layers.append(layer)
        self._tensors.append(_tensor(name, (channels, size, size)))

    def graph(self) -> QuantizedGraph:
        tensors = {tensor.name: tensor for tensor in self._tensors}
        return QuantizedGraph(tensors, tuple(self._layers), (_INPUT,), (self._tensors[-1].name,))


def _tensor(name: str, shape: tuple[int, int, int]) -> QuantizedTensor:
    return QuantizedTensor(name, shape, np.ones(shape[0]), np.full(shape[0], _ZERO_POINT, np.uint8))


def _pixels(shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    channels, height, width = shape
    return _noise((1, height, width, channels))


def _noise(shape: Shape) -> NDArray[np.uint8]:
    """Returns bytes from a hash, as numpy's generators may change between its releases."""
    digest = hashlib.shake_128(repr(shape).encode()).digest(math.prod(shape))
    return np.frombuffer(digest, np.uint8).reshape(shape)
