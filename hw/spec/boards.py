"""The boards that a configuration can name, and the facts that tools and driver share."""

from dataclasses import dataclass

#: What the driver sets FCLK0 to. The board top makes the core's clocks from it.
FCLK_MHZ = 100


@dataclass(frozen=True)
class Ddr:
    """The memory that speed is rated with. docs/simulation.md says where each figure is from."""

    bytes_per_us: int  #: Over all ports, reads plus writes.
    latency_ns: int
    port_bytes_per_cycle: int
    port_bursts: int


@dataclass(frozen=True)
class Family:
    ddr: Ddr
    hp_data_bits: int
    speed: float  #: How fast the fabric is taken to be, where the 7 series in grade -1 is 1.


@dataclass(frozen=True)
class Resources:
    dsp: int
    bram36: float
    lut: int  #: With inverters, and with the LUTs that serve as RAM or shift register.
    ff: int
    uram: int = 0


@dataclass(frozen=True)
class Chip:
    family: Family
    #: A full chip would not route, so this is 94% of its RAM blocks and 75% of its logic.
    budget: Resources


@dataclass(frozen=True)
class Board:
    chip: Chip
    part: str
    crystal_mhz: float  #: The processing system's reference clock.

    @property
    def family(self) -> Family:
        return self.chip.family


ZYNQ_7000 = Family(
    Ddr(bytes_per_us=1500, latency_ns=250, port_bytes_per_cycle=8, port_bursts=8),
    hp_data_bits=64,
    speed=1,
)
ZYNQ_ULTRASCALE = Family(
    Ddr(bytes_per_us=9600, latency_ns=250, port_bytes_per_cycle=16, port_bursts=8),
    hp_data_bits=128,
    speed=4 / 3,
)

XC7Z010 = Chip(ZYNQ_7000, Resources(dsp=80, bram36=56, lut=13_200, ff=26_400))
XC7Z020 = Chip(ZYNQ_7000, Resources(dsp=220, bram36=132, lut=40_000, ff=80_000))
XCK26 = Chip(ZYNQ_ULTRASCALE, Resources(dsp=1248, bram36=135, lut=87_800, ff=175_600, uram=60))

BOARDS = {
    "pynq-z2": Board(XC7Z020, "xc7z020clg400-1", crystal_mhz=50),
    "pynq-z1": Board(XC7Z020, "xc7z020clg400-1", crystal_mhz=50),
    "arty-z7-20": Board(XC7Z020, "xc7z020clg400-1", crystal_mhz=50),
    "zedboard": Board(XC7Z020, "xc7z020clg484-1", crystal_mhz=33.333),
    "zybo-z7-10": Board(XC7Z010, "xc7z010clg400-1", crystal_mhz=33.333),
    "kv260": Board(XCK26, "xck26-sfvc784-2LV-c", crystal_mhz=33.333),
}
