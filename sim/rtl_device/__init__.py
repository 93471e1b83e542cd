"""The `rtl` back end: the generated Verilog in Verilator, behind the DDR model."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_uint64, c_void_p
from pathlib import Path
from typing import Any
from uuid import uuid4

from hw.lib.reset import FLUSH_CYCLES
from hw.spec.boards import Ddr
from hw.spec.config import Config
from hw.spec.measured_ddr import DdrSource, with_measured_ddr
from hw.verilog import TOP_MODULE
from sim.rtl_device.ddr import BusError, DdrModel, Master, ddr_model
from sim.simulator.device import SimulatedDevice
from sim.simulator.memory import Memory, MemoryBuffer
from sim.simulator.verilator import compile_model
from sw.driver import DeviceError

#: Names a folder, in which each device leaves its counts of lines and toggles as it closes.
COVERAGE_VARIABLE = "FIRELANE_COVERAGE"
_HARNESS = Path(__file__).with_name("harness")
#: The result and arguments of each function in harness.cpp.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, POINTER(DdrModel), c_uint64, c_char_p),
    "close": (None, c_void_p),
    "failure": (c_char_p, c_void_p),
    "cycles": (c_uint64, c_void_p),
    "ddr_bytes": (c_uint64, c_void_p),
    "map": (None, c_void_p, c_uint64, c_void_p, c_uint64),
    "responses": (c_uint64, c_void_p, c_uint64),
    "refuse": (None, c_void_p, c_uint64, c_uint64, c_uint64),
    "stop_bus": (None, c_void_p, c_uint64),
    "read": (c_uint64, c_void_p, c_uint64),
    "write": (None, c_void_p, c_uint64, c_uint64),
    "wait": (c_uint64, c_void_p, c_uint64),
}


class RtlDevice(SimulatedDevice):
    """The core in Verilator, behind the DDR model.

    It raises `DeviceError` when the core breaks an AXI rule or strays outside its buffers.
    """

    _harness: int | None

    def __init__(
        self, config: Config, *, ddr: Ddr | DdrSource | None = None, **options: Any
    ) -> None:
        """`ddr` replaces the board's memory: a whole model, or figures for `with_measured_ddr`."""
        self._ddr = ddr if isinstance(ddr, Ddr) else with_measured_ddr(config, ddr).ddr
        self._coverage = os.environ.get(COVERAGE_VARIABLE)
        super().__init__(config, **options)

    def read_register(self, address: int) -> int:
        return self._call("read", address)

    def write_register(self, address: int, value: int) -> None:
        self._call("write", address, value)

    def allocate(self, size: int) -> MemoryBuffer:
        buffer = self._memory.allocate(size)
        self._call("map", buffer.address, buffer.content.ctypes.data, buffer.content.size)
        return buffer

    def ddr_bytes(self) -> int:
        return self._call("ddr_bytes")

    def elapsed_cycles(self) -> int:
        """Returns the cycles since reset, by the harness's own count."""
        return self._call("cycles")

    def responses(self, master: Master) -> int:
        """Returns the beats that `master` has read, or the bursts it has written, since reset."""
        return self._call("responses", master)

    def refuse(self, master: Master, error: BusError, *, after: int) -> None:
        """Gives `after` more good responses and then `error`, with wrong data or a lost write."""
        self._call("refuse", master, after, error)

    def stop_bus(self, cycles: int) -> None:
        """Stalls every AXI channel for this many cycles."""
        self._call("stop_bus", cycles)

    def _stop(self) -> None:
        if self._harness:
            if self._coverage:
                path = Path(self._coverage, f"{self._config.name}.{uuid4().hex}.dat")
                self._library.harness_write_coverage(c_void_p(self._harness), os.fsencode(path))
            self._functions["close"](self._harness)
            self._harness = None

    def _start(self) -> None:
        self._library = library = ctypes.CDLL(str(self._compile()))
        self._functions = {
            name: ctypes.CFUNCTYPE(*types)((f"harness_{name}", library))
            for name, types in _FUNCTIONS.items()
        }
        model = ddr_model(self._config, self._stall_seed, self._ddr)
        waveform = os.fsencode(self._waveform.pipe if self._waveform else "")
        self._memory = Memory(model.seed)
        self._harness = self._functions["open"](model, FLUSH_CYCLES, waveform)

    def _compile(self) -> Path:
        sources = {path.name: path.read_text() for path in sorted(_HARNESS.iterdir())}
        array_clock = int(self._config.clocks.array_ratio == 2)
        # Hidden symbols keep several cores apart in one process.
        flags = f"-fPIC -fvisibility=hidden -DVL_TIME_CONTEXT -DARRAY_CLOCK={array_clock}"
        options = ["-CFLAGS", flags, "-LDFLAGS", "-shared", *self._trace_options]
        if self._coverage:
            options += ["--coverage-line", "--coverage-toggle"]
        return compile_model(sources | {"core.v": self._verilog}, TOP_MODULE, options, "-O2")

    def _run_until_interrupt(self, cycles: int) -> bool:
        return bool(self._call("wait", cycles))

    def _call(self, name: str, *arguments: int) -> Any:
        if not self._harness:
            raise DeviceError("the accelerator is closed")
        result = self._functions[name](self._harness, *arguments)
        if failure := self._functions["failure"](self._harness):
            raise DeviceError(failure.decode())
        return result
