"""The parameters of one generated core."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace

from hw.spec.boards import BOARDS, Ddr

#: Raised whenever a descriptor or register changes meaning, so that old tables are refused.
ARCHITECTURE_REVISION = 2
#: The depth of an UltraRAM, and of the narrowest block RAM that uses its parity bits too.
PIECE_WORDS = 4096
#: The entries of a result ring. F(4x4,3x3) needs 18 for a tile, and room for most of the next.
RESULT_ENTRIES = 32
#: Under Winograd, this many positions share an entry, and so are read together.
WINOGRAD_SUMS_PER_ENTRY = 2


def table_style(blocks: int) -> str:
    """Returns the kind of RAM for the activation tables of this many blocks."""
    return "block" if blocks > 2 else "distributed"


def depthwise_weight_style(steps: int) -> str:
    """Returns the kind of RAM for this many steps of the depthwise engine's weights."""
    return "block" if steps > 128 else "distributed"


@dataclass(frozen=True)
class Array:
    channels: int  #: Input channels, and output channels, of one step.
    lanes: int  #: Pixels or Winograd tiles that share each step's weights.
    read_ports: int = 1  #: Words that the scratchpad can read in one cycle, each for its own lane.
    depthwise_lanes: int = 0  #: Pixels in each step of the depthwise engine, if there is one.

    @property
    def gather_ports(self) -> int:
        """The lanes of the array that are gathered at once."""
        return min(self.lanes, self.read_ports)

    @property
    def banks(self) -> int:
        """The scratchpad's banks. An odd number keeps words that are 1, 2 or 4 apart separate."""
        return self.read_ports | 1


@dataclass(frozen=True)
class Buffers:
    scratchpad_words: int  #: Activations; a word is one byte for each of `Array.channels`.
    weight_steps: int  #: Weight matrices, one for each step of the array.
    patch_steps: int  #: Gathered input words, for each lane.
    bias_words: int  #: Biases and partial sums.
    pool_words: int  #: One row of max pooling in progress.
    table_blocks: int = 1  #: Blocks of channels whose activation tables each engine can hold.
    depthwise_steps: int = 128  #: The depthwise engine's weights, as for `weight_steps`.


@dataclass(frozen=True)
class Ports:
    data_bits: int
    burst_beats: int
    outstanding_bursts: int


@dataclass(frozen=True)
class Clocks:
    core_mhz: float  #: AXI, control and memories. Cycle counts are of this clock.
    array_ratio: int  #: Multiplier clocks in one core clock: 1 or 2.


@dataclass(frozen=True)
class MeasuredDdr:
    """What `firelane selftest` found on a board."""

    mb_per_s: float  #: Over all ports, reads plus writes.
    latency_ns: float


@dataclass(frozen=True)
class Config:
    """The parameters of one core, and the board that it runs on."""

    name: str
    board: str
    array: Array
    buffers: Buffers
    winograd: tuple[int, ...]  #: Output tile sizes that are built: 2, 4, both or neither.
    ports: Ports
    clocks: Clocks
    #: Not in `repr`, which keys the cache of generated Verilog: the core does not depend on it.
    measured_ddr: MeasuredDdr | None = field(default=None, repr=False)

    @property
    def word_bytes(self) -> int:
        return self.array.channels

    @property
    def beat_bytes(self) -> int:
        return self.ports.data_bits // 8

    @property
    def array_mhz(self) -> float:
        return self.clocks.core_mhz * self.clocks.array_ratio

    @property
    def channels_per_rescaler(self) -> int:
        """Channels that share a rescaling DSP, which they do if there are two output stages."""
        return self.clocks.array_ratio if self.array.depthwise_lanes else 1

    @property
    def dsps(self) -> int:
        """The array's DSPs, plus those that rescale in each output stage.

        A lane has a cascade for each output channel and one for its excess, and a cascade has a
        DSP for each pair of input channels. At twice the clock, half as many do the work.
        """
        channels = self.array.channels
        pairs = self.array.lanes * (channels + 1) * channels // 2
        rescaled = channels * (2 if self.array.depthwise_lanes else 1)
        return pairs // self.clocks.array_ratio + rescaled // self.channels_per_rescaler

    @property
    def sums_per_entry(self) -> int:
        """The sums of each lane that an entry of the array's result ring has room for."""
        return WINOGRAD_SUMS_PER_ENTRY if self.winograd else 1

    @property
    def bank_pieces(self) -> list[int]:
        """The depths of the memories that make up each bank of the scratchpad.

        Word `a` is in bank `a % banks` at address `a % depth`, which needs no division. That is one
        to one if the depth is a power of two, since the number of banks is odd.
        """
        banks = self.array.banks
        whole, rest = divmod(-(-self.buffers.scratchpad_words // banks), PIECE_WORDS)
        last = rest if banks == 1 else 1 << (rest - 1).bit_length()
        return [PIECE_WORDS] * whole + [last] * bool(rest)

    @property
    def ddr(self) -> Ddr:
        """The memory that the scheduler and the simulator model: as measured, or else assumed."""
        assumed, measured = BOARDS[self.board].ddr, self.measured_ddr
        if measured is None:
            return assumed
        return replace(
            assumed, bytes_per_us=round(measured.mb_per_s), latency_ns=round(measured.latency_ns)
        )

    def ram_style(self, depth: int) -> str:
        """Returns "ultra" if a memory fills an UltraRAM's depth and the chip has any."""
        return "ultra" if depth >= PIECE_WORDS and BOARDS[self.board].chip.budget.uram else "block"

    @property
    def patch_style(self) -> str:
        """The kind of RAM for the patch rings. A chip with UltraRAM has LUTs to spare instead."""
        depth, has_ultra = self.buffers.patch_steps, self.ram_style(PIECE_WORDS) == "ultra"
        return "distributed" if has_ultra and depth <= 256 else self.ram_style(depth)

    @property
    def fingerprint(self) -> int:
        """A CRC of the parameters that a descriptor table depends on. It omits clocks and DDR."""
        shape = [asdict(self.array), asdict(self.buffers), self.winograd, self.ports.data_bits]
        return zlib.crc32(json.dumps([ARCHITECTURE_REVISION, *shape]).encode())
