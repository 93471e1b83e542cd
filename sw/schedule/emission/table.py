"""Collects descriptors, and works out from the addresses they touch what each must wait for."""

from collections.abc import Mapping
from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from hw.spec.descriptors import SEQUENCE_BITS, WAIT_FIELDS, Descriptor, Kind
from hw.spec.errors import UserError

MOST_DESCRIPTORS = (1 << SEQUENCE_BITS) - 1


class Memory(IntEnum):
    """A memory in which two descriptors can conflict. `DATA` is the data buffer in DDR."""

    SCRATCHPAD = auto()
    WEIGHTS = auto()
    BIASES = auto()
    SCALES = auto()
    TABLES = auto()
    DEPTHWISE_WEIGHTS = auto()
    DEPTHWISE_BIASES = auto()
    DEPTHWISE_SCALES = auto()
    DEPTHWISE_TABLES = auto()
    DATA = auto()


Cells = NDArray[np.intp] | slice
Access = tuple[Memory, Cells]


#: For each engine that has touched a memory, and each cell: how many descriptors the engine had
#: run when it last did so.
_History = dict[Memory, dict[Kind, NDArray[np.int32]]]


class DescriptorTable:
    """The descriptors so far, which must be added in an order that is right if run one by one.

    Each is given the `after_*` counts that keep that order wherever two touch the same cell.
    """

    def __init__(self, sizes: Mapping[Memory, int]) -> None:
        self.descriptors: list[Descriptor] = []
        self.owners: list[int] = []  #: The index of each descriptor's operation.
        self._sizes = sizes
        self._counts = dict.fromkeys(Kind, 0)
        self._reads: _History = {memory: {} for memory in sizes}
        self._writes: _History = {memory: {} for memory in sizes}

    def add(
        self, descriptor: Descriptor, owner: int, *, reads: list[Access], writes: list[Access]
    ) -> None:
        if len(self.descriptors) == MOST_DESCRIPTORS:
            raise UserError(f"the network needs more than {MOST_DESCRIPTORS} descriptors")
        kind, waits = descriptor.kind, dict.fromkeys(WAIT_FIELDS, 0)
        for history in (self._reads, self._writes):
            _wait_for(history, writes, waits)
        # An engine's pipeline keeps its own accesses in order, except a read after a write.
        waits[kind] = 0
        _wait_for(self._writes, reads, waits)
        for engine, wait in waits.items():
            setattr(descriptor, WAIT_FIELDS[engine], wait)

        self._counts[kind] += 1
        for history, accesses in ((self._reads, reads), (self._writes, writes)):
            for memory, cells in accesses:
                if kind not in history[memory]:
                    history[memory][kind] = np.zeros(self._sizes[memory], np.int32)
                history[memory][kind][cells] = self._counts[kind]
        self.descriptors.append(descriptor)
        self.owners.append(owner)


def _wait_for(history: _History, accesses: list[Access], waits: dict[Kind, int]) -> None:
    """Raises `waits` to the last descriptor of each engine that touched any of these cells."""
    for memory, cells in accesses:
        for engine, counts in history[memory].items():
            # On small arrays, numpy's `argmax` is several times as quick as its `max`.
            if len(touched := counts[cells]):
                waits[engine] = max(waits[engine], touched.item(touched.argmax()))
