"""Allocators for the scratchpad, the data buffer and the core's rings of constants."""

from collections.abc import Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key")


def gaps(taken: Iterable[range], size: int) -> list[range]:
    """Returns the free ranges of a memory of `size`. The `taken` ranges must not overlap."""
    free, start = [], 0
    for used in sorted(taken, key=lambda used: used.start):
        free.append(range(start, used.start))
        start = used.stop
    return [gap for gap in (*free, range(start, size)) if gap]


def pack(sizes: dict[Key, int], free: list[range]) -> dict[Key, int] | None:
    """Returns an address in `free` for each size, by first fit decreasing, or None if one fails."""
    free, addresses = list(free), {}
    for key in sorted(sizes, key=lambda key: -sizes[key]):
        index = next((i for i, gap in enumerate(free) if len(gap) >= sizes[key]), None)
        if index is None:
            return None
        addresses[key], free[index] = free[index].start, free[index][sizes[key] :]
    return addresses


class Ring(Generic[Key]):
    """Allocates round a circular buffer, and remembers whose content is not yet overwritten."""

    def __init__(self, size: int, *, wraps: bool) -> None:
        """`wraps` says that the hardware can read across the end."""
        self.size, self._wraps = size, wraps
        self._next = 0
        self._starts: dict[Key, int] = {}

    def find(self, key: Key) -> int | None:
        """Returns where the content of `key` starts, if it is still there."""
        start = self._starts.get(key)
        return None if start is None or self._next > start + self.size else start % self.size

    def claim(self, key: Key, length: int) -> int:
        """Returns the start of `length` new addresses for `key`, which replace the oldest."""
        if not self._wraps and self._next % self.size + length > self.size:
            self._next += -self._next % self.size
        self._starts[key] = self._next
        self._next += length
        return self._starts[key] % self.size

    def cells(self, start: int, length: int) -> int:
        """Returns a bit for each of the addresses from `start` on, which may cross the end."""
        beyond, within = divmod((1 << length) - 1 << start, 1 << self.size)
        return beyond | within
