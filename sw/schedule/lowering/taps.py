"""Covers a kernel of any size, stride and dilation with the taps that the core steps through."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hw.spec.depthwise import ROW_TAPS
from hw.spec.limits import MAX_DILATION, MAX_STRIDE
from hw.spec.winograd import KERNEL_SIZE, Algorithm
from sw.schedule.lowering.geometry import Window

#: Stands for a weight that the kernel does not have, and that is therefore zero.
_ABSENT = -1


@dataclass(frozen=True)
class Taps:
    """A kernel's taps along one axis. A direct tap is one weight, and others are up to three."""

    spacing: int  #: Inputs from one tap to the next.
    weights: tuple[tuple[int, ...], ...]  #: For each tap, its weights' indices in the kernel.

    def __len__(self) -> int:
        return len(self.weights)


@cache
def taps_for(window: Window, algorithm: Algorithm) -> Taps:
    """Returns the fewest taps that cover the window's kernel.

    The weights of a Winograd tap lie a stride apart. So a kernel of 7 at stride 2 takes three taps:
    weights 0, 2 and 4; weights 1, 3 and 5; and weight 6.
    """
    if algorithm == Algorithm.DIRECT:
        return Taps(window.dilation, tuple((index,) for index in range(window.kernel)))
    return _fewest_taps(window, KERNEL_SIZE)


@cache
def row_taps(window: Window) -> Taps:
    """Returns the depthwise engine's taps along a row, which cover a kernel as Winograd's do.

    Each weight of a tap takes one more item at the start of a row, so taps are as short as can be.
    """
    taps = _fewest_taps(window, ROW_TAPS)
    length = 1 + max(at for tap in taps.weights for at, each in enumerate(tap) if each != _ABSENT)
    return Taps(taps.spacing, tuple(tap[:length] for tap in taps.weights))


def saves_steps(windows: tuple[Window, Window], algorithm: Algorithm) -> bool:
    """Whether the core can run these windows under `algorithm`, in fewer steps than directly."""
    rows, columns = (len(taps_for(window, algorithm)) for window in windows)
    direct = windows[0].kernel * windows[1].kernel * algorithm.tile**2
    in_reach = all(window.stride * algorithm.tile <= MAX_STRIDE for window in windows)
    return in_reach and rows * columns * algorithm.positions < direct


def tap_weights(
    kernels: NDArray[np.int8], taps: tuple[Taps, Taps], rows: range, columns: range
) -> NDArray[np.int8]:
    """Returns the weights of some rows and columns of taps, as [output, input, tap, weight]."""
    ys, xs = (
        np.array(each.weights[span.start : span.stop])
        for each, span in zip(taps, (rows, columns), strict=True)
    )
    ys, xs = ys[:, None, :, None], xs[None, :, None, :]
    taken = kernels[:, :, ys, xs] * ((ys != _ABSENT) & (xs != _ABSENT))
    size = ys.shape[2] * xs.shape[3]
    return np.reshape(taken, (*kernels.shape[:2], len(rows) * len(columns), size))


def _fewest_taps(window: Window, length: int) -> Taps:
    """Covers the kernel with taps of `length` weights that lie a stride apart."""
    spacings = sorted({1, min(length * window.stride, MAX_DILATION), window.dilation})
    return min(filter(None, (_cover(window, length, each) for each in spacings)), key=len)


def _cover(window: Window, length: int, spacing: int) -> Taps | None:
    """Returns the taps at this `spacing`, or None if they would miss a weight."""
    uncovered = {index * window.dilation: index for index in range(window.kernel)}
    weights = []
    for start in range(0, max(uncovered) + 1, spacing):
        offsets = range(start, start + length * window.stride, window.stride)
        weights.append(tuple(uncovered.pop(offset, _ABSENT) for offset in offsets))
        if not uncovered:
            return Taps(spacing, tuple(weights))
    return None
