"""Ranges of rows or columns, and the windows that map one layer's ranges to the next."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

from sw.layers.windows import ceil_div

Region = tuple[range, range]  #: Rows and columns.
Box = tuple[range, range, range]  #: Rows, columns and blocks of channels.


def cut(whole: range, size: int) -> list[range]:
    """Cuts `whole` into ranges of `size`, of which the last may be shorter."""
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def cut_evenly(whole: range, most: int) -> list[range]:
    """Cuts `whole` into the fewest ranges of at most `most`, of nearly equal sizes."""
    if 0 < len(whole) <= most:
        return [whole]
    count = ceil_div(len(whole), most)
    edges = [ceil_div(len(whole) * index, count) for index in range(count + 1)]
    return [whole[start:stop] for start, stop in pairwise(edges)]


def hull(first: range, second: range) -> range:
    """Returns the smallest range that covers both."""
    if first == second or not first or not second:
        return first or second
    return range(min(first.start, second.start), max(first.stop, second.stop))


def indices_within(coordinates: range, bounds: range) -> range:
    """Returns the indices of the `coordinates` that lie within `bounds`."""
    return range(bisect_left(coordinates, bounds.start), bisect_left(coordinates, bounds.stop))


@dataclass(frozen=True)
class Window:
    """A kernel that slides along one axis of `size` inputs."""

    size: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    dilation: int = 1

    def count_within(self, inputs: int) -> int:
        """Returns how many undilated windows fit in a run of this many inputs."""
        return (inputs - self.kernel) // self.stride + 1

    def reach(self, outputs: range) -> range:
        """Returns the inputs under the kernel for `outputs`, including any that are padding."""
        last = (outputs.stop - 1) * self.stride + (self.kernel - 1) * self.dilation
        return range(outputs.start * self.stride - self.pad, last + 1 - self.pad)

    def inputs(self, outputs: range) -> range:
        """Returns the same without padding; or the nearest input, if they see only padding."""
        if not outputs:
            return range(0)
        reach = self.reach(outputs)
        start = min(max(reach.start, 0), self.size - 1)
        return range(start, max(min(reach.stop, self.size), start + 1))
