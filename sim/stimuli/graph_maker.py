"""Builds quantised graphs by hand, with no source model behind them."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.arithmetic import FRACTION_BITS, MULTIPLIER_BITS, SHIFTS, WEIGHT_LIMIT
from hw.spec.config import Config
from hw.spec.tables import DIFFERENCES
from sw.compiler import schedule_model
from sw.layers.base import Shape
from sw.layers.ports import Port
from sw.network import Network, QuantizedModel
from sw.network.quantized import (
    ComputedLayer,
    FusedMaxPool,
    QuantizedConcat,
    QuantizedConv,
    QuantizedGraph,
    QuantizedLayer,
    QuantizedProduct,
    QuantizedSpatialConcat,
    QuantizedSum,
    QuantizedTensor,
    RescaledLayer,
)

#: The spread, in codes, that activations are assumed to have and are scaled to.
_SPREAD = 60


class GraphMaker:
    """Builds a quantised graph layer by layer, with random weights and well-spread outputs."""

    def __init__(self, seed: int, shape: tuple[int, int, int]) -> None:
        self.rng = np.random.default_rng(seed)
        self.tensors: dict[str, QuantizedTensor] = {}
        self.layers: list[QuantizedLayer] = []
        zero_points = self.rng.integers(96, 160, shape[0] if shape[0] <= 4 else 1)
        self.input = self._tensor(shape, zero_points)

    def conv(
        self,
        source: str,
        channels: int,
        kernel: tuple[int, int],
        *,
        weights: NDArray[np.int8] | None = None,
        **settings: Any,
    ) -> str:
        """`settings` are fields of `QuantizedConv`, or keywords of `_computed`."""
        inputs = self.tensors[source].shape[0] // settings.get("groups", 1)
        if weights is None:
            weights = self._weights(channels, inputs, *kernel)
        return self._computed(QuantizedConv, (source,), weights, **settings)

    def element_wise(
        self, first: str, second: str, *, product: bool = False, **settings: Any
    ) -> str:
        weights = self._weights(self.tensors[first].shape[0], 2)
        name = self._computed(QuantizedSum, (first, second), weights, **settings)
        if product:
            shared = {each.name: vars(self.layers[-1])[each.name] for each in fields(ComputedLayer)}
            self.layers[-1] = QuantizedProduct(**shared)
        return name

    def _weights(self, *shape: int) -> NDArray[np.int8]:
        return self.rng.integers(-WEIGHT_LIMIT, WEIGHT_LIMIT + 1, shape, dtype=np.int8)

    def _computed(
        self,
        kind: type[RescaledLayer],
        inputs: tuple[str, ...],
        weights: NDArray[np.int8],
        *,
        zero_point: int = 128,
        bits: int = 8,
        overhang: bool = False,
        leaky: bool = False,
        tables: str | None = None,
        **settings: Any,
    ) -> str:
        """`overhang` is Caffe's ceil mode. `tables` is "shared", or "each" for every channel."""
        channels, name = len(weights), f"t{len(self.tensors)}"
        power = np.square(weights, dtype=float).reshape(channels, -1).sum(axis=1)
        spread = _SPREAD * np.sqrt(power + 1)
        bias = (self.rng.normal(size=channels) * spread / 2).astype(np.int32)
        if tables:
            codes = np.tile(
                np.arange(256, dtype=np.uint8), (channels if tables == "each" else 1, 1)
            )
            settings["tables"] = self.rng.permuted(codes, axis=1)
            if self.rng.integers(2):  # Smooth enough to be packed.
                walk = self.rng.choice(DIFFERENCES, codes.shape).cumsum(axis=1)
                settings["tables"] = (settings["tables"][:, :1] + walk).astype(np.uint8)
        # The scale depends on the layer's size, and so comes after.
        settings |= dict.fromkeys(("bias", "multiplier", "shift"), bias)
        layer = kind(name=name, inputs=inputs, output=name, weights=weights, **settings)

        size = list(layer.unpooled_size(self.tensors[inputs[0]].shape[1:]))
        factor = _SPREAD / spread * self.rng.uniform(0.5, 1.5, channels)
        if isinstance(pool := layer.pool, FusedMaxPool):
            size = [_pooled(size[axis], pool, axis, overhang) for axis in range(2)]
        elif pool:
            factor, size = factor / np.prod(size), [1, 1]
        layer = replace(layer, **self._scale(factor))
        if leaky:
            slopes = self.rng.uniform(-1, 1, channels)
            layer = replace(layer, negative_multiplier=(layer.multiplier * slopes).astype(np.int32))
        self.layers.append(layer)
        return self._tensor((channels, size[0], size[1]), np.array([zero_point]), bits)

    def spatial_concat(self, parts: dict[tuple[int, int], str], step: tuple[int, int]) -> str:
        """Adds a spatial concatenation of `parts`, which are keyed by their origins."""
        tensors = [self.tensors[name] for name in parts.values()]
        ends = (np.array([each.shape[1:] for each in tensors]) - 1) * step + list(parts) + 1
        first, (height, width) = tensors[0], ends.max(axis=0).tolist()
        name = self._tensor((first.shape[0], height, width), first.zero_point[:1], first.bits)
        self.layers.append(
            QuantizedSpatialConcat(name, tuple(parts.values()), name, tuple(parts), step)
        )
        return name

    def concat(self, *sources: str) -> str:
        first = self.tensors[sources[0]]
        channels = sum(self.tensors[source].shape[0] for source in sources)
        name = self._tensor((channels, *first.shape[1:]), first.zero_point[:1], first.bits)
        self.layers.append(QuantizedConcat(name, sources, name))
        return name

    def graph(self, *outputs: str) -> QuantizedGraph:
        return QuantizedGraph(self.tensors, tuple(self.layers), (self.input,), outputs)

    def _tensor(self, shape: tuple[int, int, int], zero_points: NDArray[Any], bits: int = 8) -> str:
        name = f"t{len(self.tensors)}"
        zero_point = np.resize(zero_points, shape[0]).astype(np.uint8)
        self.tensors[name] = QuantizedTensor(name, shape, np.ones(shape[0]), zero_point, bits)
        return name

    def _scale(self, factor: NDArray[np.float64]) -> dict[str, Any]:
        """Returns multipliers for `factor`, each with a random one of the shifts that fit it."""
        exact = np.minimum(factor, 1) * 2.0 ** (FRACTION_BITS + np.array(SHIFTS)[:, None])
        choice = self.rng.integers((exact < (1 << MULTIPLIER_BITS) - 1).sum(axis=0))
        multiplier = np.ceil(exact[choice, np.arange(len(factor))]).astype(np.int32)
        return {"multiplier": multiplier, "shift": np.array(SHIFTS, np.uint8)[choice]}


def _pooled(size: int, pool: FusedMaxPool, axis: int, overhang: bool) -> int:
    reach = size + pool.padding[axis] - (1 if overhang else pool.kernel[axis])
    return max(reach, 0) // pool.stride[axis] + 1


def random_inputs(graph: QuantizedGraph, seed: int, batch: int = 1) -> dict[str, NDArray[np.uint8]]:
    rng = np.random.default_rng(seed)
    shapes = {name: graph.tensors[name].shape for name in graph.inputs}
    return {
        name: rng.integers(0, 256, (batch, height, width, channels), dtype=np.uint8)
        for name, (channels, height, width) in shapes.items()
    }


def bare_network(graph: QuantizedGraph, config: Config, winograd: str = "auto") -> Network:
    """A network that takes and gives codes, with no source model behind it."""
    shapes: dict[str, Shape] = {name: tensor.shape for name, tensor in graph.tensors.items()}
    inputs = tuple(Port(name, name, shapes[name]) for name in graph.inputs)
    return schedule_model(QuantizedModel((graph,), inputs, (), shapes), config, winograd)
