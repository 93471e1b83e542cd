"""A scheduled network: the bytes that the core runs, and where its tensors lie in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.config import Config


@dataclass(frozen=True)
class Placement:
    """A tensor in the data buffer, stored as [row][block of channels][column][channel]."""

    offset: int
    height: int
    width: int  #: With any spare columns that make an image's rows whole words.
    block_channels: int
    #: The stored position of each channel. Split layers leave gaps, as each starts a new block.
    channel_slots: tuple[int, ...]
    bits: int

    @cached_property
    def blocks(self) -> int:
        return max(self.channel_slots) // self.block_channels + 1

    @property
    def nbytes(self) -> int:
        return self.height * self.blocks * self.width * self.block_channels * self.bits // 8

    def pack(self, codes: NDArray[np.uint8]) -> bytes:
        """Lays out [height, width, channels] codes. For an image this is a plain copy."""
        spare = self.blocks * self.block_channels - codes.shape[2]
        amounts = (0, 0), (0, self.width - codes.shape[1]), (0, spare)
        padded = np.pad(codes, amounts) if spare or amounts[1][1] else codes
        return padded.reshape(self.height, self.width, self.blocks, -1).swapaxes(1, 2).tobytes()

    def unpack(self, stored: bytes | memoryview) -> NDArray[np.unsignedinteger]:
        """Returns a copy of the codes, as [height, width, channels]."""
        return self._by_pixel(np.frombuffer(stored, f"<u{self.bits // 8}"))

    def code_offsets(self) -> NDArray[np.int32]:
        """The byte of the data buffer at which each code starts, as [height, width, channels]."""
        end = self.offset + self.nbytes
        return self._by_pixel(np.arange(self.offset, end, self.bits // 8, dtype=np.int32))

    def _by_pixel(self, stored: NDArray[Any]) -> NDArray[Any]:
        pixels = stored.reshape(self.height, self.blocks, self.width, -1).swapaxes(1, 2)
        return pixels.reshape(self.height, self.width, -1).take(self._slots, axis=2)

    @cached_property
    def _slots(self) -> NDArray[np.intp]:
        return np.array(self.channel_slots, np.intp)


@dataclass(frozen=True)
class Span:
    """A range of addresses. In the scratchpad it may hold only one tile of a tensor at a time."""

    memory: str  #: "scratchpad" (counted in words), or the "data" or "constants" buffer (in bytes).
    offset: int
    end: int


@dataclass(frozen=True)
class LayerEntry:
    """One row of the layer table. Its index is the counter slot of the layer's descriptors."""

    name: str
    algorithm: str  #: "direct", "winograd2" or "winograd4".
    depth: int  #: Products in each of the array's sums: input channels times taps.
    split: str  #: "first" or "second" for layers that share an output, else "none".
    input_address: Span
    output_address: Span
    weight_address: Span
    weight_bytes: int  #: Less than their span, if other layers' lie between.
    descriptors: int
    #: For a layer on the depthwise engine, only those that the array's work does not hide.
    predicted_cycles: int
    engine: str = "array"  #: Or "depthwise".


@dataclass(frozen=True)
class Program:
    """One partition as the core runs it: its descriptor table, constants and data buffer layout."""

    config: Config
    table: bytes
    table_length: int
    constants: bytes
    data_bytes: int
    inputs: dict[str, Placement]
    outputs: dict[str, Placement]
    layers: tuple[LayerEntry, ...]
    predicted_cycles: int
