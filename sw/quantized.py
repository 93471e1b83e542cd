"""The quantised graph: what the golden model computes and the scheduler maps to hardware.

`hw.spec.arithmetic` defines the arithmetic. Shapes are (channels, height, width), without a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sw.windows import Pair, convolved_size


@dataclass(frozen=True)
class QuantizedTensor:
    """Codes that stand for `(code / 2**(bits - 8) - zero_point) * scale`, channel by channel."""

    name: str
    shape: tuple[int, int, int]
    scale: NDArray[np.float64]
    #: The same in every channel, except in a network input of at most four channels.
    zero_point: NDArray[np.uint8]
    #: 8, or 16 for a tensor that only the host reads.
    bits: int = 8


@dataclass(frozen=True)
class FusedMaxPool:
    """Max pooling of a convolution's codes. The output tensor's shape says where windows end.

    On each axis the stride is 1 or 2, the kernel is the stride or one more, and the padding is
    less than the kernel. Every window holds at least one pixel. The output has 8 bits.
    """

    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int]  #: Top, left.


@dataclass(frozen=True)
class FusedGlobalAverage:
    """A sum over all pixels. The convolution's multipliers include the division."""


@dataclass(frozen=True)
class QuantizedConv:
    name: str
    input: str
    output: str
    weights: NDArray[np.int8]  #: [output, input / groups, height, width]
    bias: NDArray[np.int32]
    multiplier: NDArray[np.int32]
    shift: NDArray[np.uint8]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  #: Top, left, bottom, right; negative crops.
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1
    relu: bool = False
    pool: FusedMaxPool | FusedGlobalAverage | None = None
    #: For negative totals, in place of `multiplier`.
    negative_multiplier: NDArray[np.int32] | None = None
    #: 256 codes, looked up before max pooling. Not with 16 bits, nor with an average.
    table: NDArray[np.uint8] | None = None
    #: Makes the layer element-wise: `weights` is [channels, 2, 1, 1], for this tensor second, and
    #: `groups` is the channels. It has the input's shape, or only one pixel. Neither tensor is a
    #: network input of at most four channels, nor a join of channel counts that 32 does not divide.
    #: Not with an average, nor with padding or stride.
    second_input: str | None = None
    #: Multiply the two weighted inputs, rather than add them. `bias` and `multiplier` play no part.
    #: Not with `relu` or 16 bits.
    product: bool = False

    def convolved_size(self, size: Sequence[int]) -> Pair:
        """Rows and columns before pooling, for an input of `size`."""
        kernel = self.weights.shape[2:]
        return convolved_size(size, kernel, self.stride, self.padding, self.dilation)


@dataclass(frozen=True)
class QuantizedConcat:
    """Joins channels without touching their codes.

    Each input is a convolution's output that nothing else reads, with the output's zero point.
    """

    name: str
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class QuantizedMosaic:
    """Joins pixels without touching their codes; the inputs cover the output exactly once.

    An input's pixel (y, x) lands at its origin plus (y, x) times `step`, which is at most 63.
    Inputs are as for `QuantizedConcat`, with all the output's channels, and not averaged.
    """

    name: str
    inputs: tuple[str, ...]
    output: str
    origins: tuple[tuple[int, int], ...]
    step: tuple[int, int] = (1, 1)


QuantizedLayer = QuantizedConv | QuantizedConcat | QuantizedMosaic


@dataclass(frozen=True)
class QuantizedGraph:
    tensors: dict[str, QuantizedTensor]
    layers: tuple[QuantizedLayer, ...]  #: Producers come before consumers.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
