"""Seeded quantised graphs that reach the corners of the scheduler and the core."""

from itertools import product
from typing import Any

import numpy as np

from hw.spec.limits import PACKED_CHANNELS
from sim.stimuli.graph_maker import GraphMaker
from sw.network.quantized import FusedGlobalAverage, FusedMaxPool, QuantizedGraph


def random_graph(
    seed: int, *, most_pixels: int = 24, most_channels: int = 48, mobile: bool = False
) -> QuantizedGraph:
    """A chain of random blocks, of which some in the middle are outputs too.

    One block in five has a depthwise layer, or with `mobile` one in two.
    """
    blocks = _Blocks(seed, most_pixels, most_channels)
    rng, tensor, outputs = blocks.rng, blocks.maker.input, []
    kinds = (
        [blocks.convolution] * 4 + [blocks.split] * 2 + [blocks.element_wise, blocks.spatial_concat]
    )
    kinds += [blocks.depthwise, blocks.inverted_residual] * (4 if mobile else 1)
    depth = blocks.between(1, 4)
    for index in range(depth):
        last = index == depth - 1
        tensor = kinds[rng.integers(len(kinds))](tensor, last=last)
        if last or rng.random() < 0.15:
            outputs.append(tensor)
    return blocks.maker.graph(*outputs)


class _Blocks:
    def __init__(self, seed: int, most_pixels: int, most_channels: int) -> None:
        self.rng, self._most_channels = np.random.default_rng(seed), most_channels
        channels = self.between(1, 4) if self.rng.random() < 0.4 else self.between(5, most_channels)
        self.maker = GraphMaker(seed, (channels, *self._pair(most_pixels)))

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def convolution(self, source: str, *, last: bool) -> str:
        rng, inputs = self.rng, self.maker.tensors[source].shape[0]
        divisors = [count for count in range(1, inputs + 1) if inputs % count == 0]
        groups = int(rng.choice(divisors)) if rng.random() < 0.3 else 1
        channels = max(self._channels() // groups, 1) * groups
        return self._any_window(source, channels, groups=groups, **self._ending(last=last))

    def depthwise(self, source: str, *, last: bool) -> str:
        """Most are as the depthwise engine takes them: of no image, unpooled and of 8 bits."""
        if self.maker.tensors[source].shape[0] <= PACKED_CHANNELS:
            source = self._same(source, self._channels(), 0)
        channels = self.maker.tensors[source].shape[0]
        ending = self._ending(last=last) if self.rng.random() < 0.25 else self._activation()
        return self._any_window(source, channels, groups=channels, **ending)

    def inverted_residual(self, source: str, *, last: bool) -> str:
        """MobileNet's block, at times with a squeeze and excitation."""
        rng, narrow, wide = self.rng, *sorted((self._channels(), self._channels()))
        stride = int(rng.choice([1, 1, 2]))
        skip = self._same(source, narrow, 0)
        top = self._same(skip, wide, 0, **self._activation())
        window = {"groups": wide, "stride": (stride, stride)}
        top = self._same(top, wide, self.between(1, 2), **window, **self._activation())
        if rng.random() < 0.3:
            gate = self._same(top, wide, 0, pool=FusedGlobalAverage())
            top = self.maker.element_wise(top, gate, product=True)
        if stride > 1:
            return self._same(top, narrow, 0, **self._ending(last=last))
        return self.maker.element_wise(skip, self._same(top, narrow, 0), **self._activation())

    def split(self, source: str, *, last: bool) -> str:
        ending, pads = self._ending(last=last), range(self.between(2, 3))
        return self.maker.concat(*(self._same(source, self._channels(), p, **ending) for p in pads))

    def element_wise(self, source: str, *, last: bool) -> str:
        """A residual block, or a squeeze and excitation."""
        channels, multiplies = self._channels(), self.rng.random() < 0.4
        first = self._same(source, channels, 0)
        pool = FusedGlobalAverage() if self.rng.random() < 0.3 else None
        second = self._same(first, channels, 1, pool=pool, zero_point=self.between(0, 255))
        ending = self._ending(last=last and not multiplies, may_average=False)
        ending["relu"] &= not multiplies
        return self.maker.element_wise(first, second, product=multiplies, **ending)

    def spatial_concat(self, source: str, *, last: bool) -> str:
        """A deconvolution's phases, perhaps with ragged ends; or a border made on its own."""
        channels, (_, height, _) = self._channels(), self.maker.tensors[source].shape
        ending = self._ending(last=last, may_average=False)
        ending["pool"] = None
        step, crops = self._pair(3), {}
        if height > 1 and self.rng.random() < 0.4:
            step, top = (1, 1), self.between(1, height - 1)
            crops = {(0, 0): (0, 0, top - height, 0), (top, 0): (-top, 0, 0, 0)}
        else:
            longer = self.between(0, step[1])
            crops = {(y, x): (0, 0, 0, int(x < longer)) for y, x in product(*map(range, step))}
        parts = {
            origin: self.maker.conv(source, channels, (1, 1), padding=padding, **ending)
            for origin, padding in crops.items()
        }
        return self.maker.spatial_concat(parts, step)

    def _any_window(self, source: str, channels: int, **settings: Any) -> str:
        rng, size = self.rng, self.maker.tensors[source].shape[1:]
        kernel, stride, dilation = (3, 3), (1, 1), (1, 1)
        if rng.random() < 0.6:
            kernel, stride, dilation = (
                self._pair(rng.choice(most)) for most in ([1, 3, 11], [1, 2, 5], [1, 1, 3])
            )
        extents = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True)]
        before = [self.between(-1, extent // 2 + 1) for extent in extents]
        after = [
            max(self.between(-1, extent // 2 + 1), extent - pixels - pad)
            for extent, pixels, pad in zip(extents, size, before, strict=True)
        ]
        return self.maker.conv(
            source, channels, kernel, stride=stride, dilation=dilation, padding=(*before, *after),
            **settings,
        )  # fmt: skip

    def _same(self, source: str, channels: int, pad: int, **ending: Any) -> str:
        kernel = 2 * pad + 1
        return self.maker.conv(source, channels, (kernel, kernel), padding=(pad,) * 4, **ending)

    def _activation(self) -> dict[str, Any]:
        rng, relu = self.rng, self.rng.random() < 0.4
        return {
            "relu": relu,
            "leaky": rng.random() < 0.3,
            "zero_point": 9 * self.between(0, 1) if relu else self.between(64, 192),
            "tables": rng.choice(["shared", "each"]) if rng.random() < 0.2 else None,
        }

    def _ending(self, *, last: bool, may_average: bool = True) -> dict[str, Any]:
        rng, ending = self.rng, self._activation()
        if may_average and rng.random() < 0.15:
            ending |= {"pool": FusedGlobalAverage(), "tables": None}
        if "pool" not in ending and rng.random() < 0.4:
            stride = self._pair(2)
            kernel = stride[0] + self.between(0, 1), stride[1] + self.between(0, 1)
            padding = self.between(0, kernel[0] - 1), self.between(0, kernel[1] - 1)
            ending |= {
                "pool": FusedMaxPool(kernel, stride, padding),
                "overhang": rng.random() < 0.5,
            }
        elif last and not ending["tables"] and rng.random() < 0.4:
            ending["bits"] = 16
        return ending

    def _channels(self) -> int:
        return self.between(1, self._most_channels)

    def _pair(self, most: int) -> tuple[int, int]:
        return self.between(1, most), self.between(1, most)
