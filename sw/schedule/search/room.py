"""Fits the buffers of a tile into the free part of the scratchpad."""

from sw.schedule.allocation import pack
from sw.schedule.lowering.operations import Tensor

#: The words of each tensor's largest tile, and whether its tiles move: from one engine, or
#: DDR, to another.
#: None stands for a tile with more rows or columns than a descriptor can address.
Demand = dict[Tensor, tuple[int, bool]] | None


class Room:
    """The `free` ranges of the scratchpad, and the `tensors` that need buffers in them.

    If the buffers are `doubled`, each tensor that moves gets two.
    """

    def __init__(self, tensors: list[Tensor], free: list[range]) -> None:
        self._tensors, self._free = tensors, free
        self._words, self._largest_gap = sum(map(len, free)), max(map(len, free), default=0)

    def holds(self, demand: Demand, doubled: bool) -> bool:
        """Whether `place` would succeed. The total size usually settles that."""
        if demand is None:
            return False
        total = 0
        for tensor in self._tensors:
            words, moves = demand[tensor]
            total += 2 * words if moves and doubled else words
        if self._largest_gap < total <= self._words:
            return self.place(demand, doubled) is not None
        return total <= self._largest_gap

    def place(self, demand: Demand, doubled: bool) -> dict[Tensor, tuple[int, ...]] | None:
        """Returns the addresses of each tensor's buffers, if they all fit."""
        if demand is None:
            return None
        sizes = {
            (tensor, copy): demand[tensor][0]
            for tensor in self._tensors
            for copy in range(1 + (demand[tensor][1] and doubled))
        }
        if (placed := pack(sizes, self._free)) is None:
            return None
        return {
            tensor: tuple(placed[key] for key in sizes if key[0] is tensor) for tensor, _ in sizes
        }
