"""The core in a bitstream, as a `Device`: programming, registers, buffers and interrupt."""

import atexit
import importlib
import os
import struct
import time
from contextlib import ExitStack, closing
from typing import Any
from weakref import WeakSet

from hw.spec.boards import FCLK_MHZ
from hw.spec.errors import UserError
from hw.spec.registers import ADDRESS_BITS, Register, Status
from sw.driver import control
from sw.driver.board.bitstream import Bitstream
from sw.driver.board.buffer import PynqBuffer
from sw.driver.board.interrupt import Interrupt
from sw.driver.board.keeper import Keeper
from sw.driver.board.system import System
from sw.driver.device import DeviceError

#: Added to every timeout, as Linux may be busy with something else.
_SCHEDULING_SECONDS = 1
#: A plain integer, since `wait` tests it for every frame and an enum is slow.
_DONE = int(Status.DONE)
#: Buffers that a hung bus may yet write to. They last as long as the process.
_stranded: list[PynqBuffer] = []


class PynqDevice:
    """Locks the board, sets its clock and loads the bitstream; see `Bitstream.find` for which.

    `clock_mhz` is an upper limit on the core's clock, which never exceeds the rate at which the
    bitstream met timing. With `program=False` the bitstream must be loaded already, as reading
    from any other can hang the processor; it is left as it is, and so is the clock.
    """

    def __init__(
        self,
        bitstream: str | os.PathLike[str] | None = None,
        *,
        clock_mhz: float | None = None,
        program: bool = True,
    ) -> None:
        if clock_mhz is not None and not program:
            raise UserError("clock_mhz cannot be set with program=False")
        self._pynq = pynq = import_pynq()
        self.bitstream = Bitstream.find(bitstream)
        self._buffers: WeakSet[PynqBuffer] = WeakSet()
        system = System(pynq, self.bitstream.config.board)
        with ExitStack() as on_failure:
            self._interrupt = on_failure.enter_context(closing(Interrupt(pynq)))
            if program:
                self._program(system, clock_mhz)
            self.clock_mhz = self._checked_clock(system.fclk_mhz())
            system.set_port_widths()
            self._registers = pynq.MMIO(system.register_base, 1 << ADDRESS_BITS)
            if control.read_fingerprint(self) != self.bitstream.config.fingerprint:
                raise UserError(
                    f"{self.bitstream.path}: its report.json is from another build than the "
                    "loaded core. Copy both files from one build of this release"
                )
            control.stop(self)
            self._keeper = Keeper(self._interrupt.fileno(), lambda: control.stop(self))
            on_failure.pop_all()
        atexit.register(self.close)

    def read_register(self, address: int) -> int:
        return int(self._open_registers().read(int(address)))

    def write_register(self, address: int, value: int) -> None:
        # PYNQ refuses even a subclass of int.
        self._open_registers().write(int(address), int(value))

    def allocate(self, size: int) -> PynqBuffer:
        self._open_registers()
        self._buffers.add(buffer := PynqBuffer(self._pynq, size))
        return buffer

    def wait(self, timeout_cycles: int) -> bool:
        deadline = time.monotonic() + timeout_cycles / (self.clock_mhz * 1e6) + _SCHEDULING_SECONDS
        while (seconds := deadline - time.monotonic()) > 0 and self._interrupt.wait(seconds):
            if self.read_register(Register.STATUS) & _DONE:
                return True
        return False

    def ddr_bytes(self) -> None:
        return None

    def close(self) -> None:
        if self._registers is None:
            return
        atexit.unregister(self.close)
        buffers = list(self._buffers)
        try:
            control.stop(self)
        except BaseException:
            _stranded.extend(buffers)
            raise
        else:
            for buffer in buffers:
                buffer.free()
        finally:
            self._registers = None
            self._keeper.close()
            self._interrupt.close()

    def _program(self, system: System, clock_mhz: float | None) -> None:
        bitstream = self.bitstream
        share = 1 if clock_mhz is None else min(clock_mhz / bitstream.core_mhz, 1)
        system.set_fclk(bitstream.min_fclk_mhz, share * FCLK_MHZ)
        try:
            forget_missing_bitstream(self._pynq)
            self._pynq.Bitstream(str(bitstream.path)).download()
        except (IndexError, OSError, RuntimeError, ValueError, struct.error) as error:
            raise DeviceError(f"{bitstream.path}: PYNQ could not load it: {error}") from error

    def _checked_clock(self, fclk_mhz: float) -> float:
        """Without its clock, the core would hang the processor at the first access."""
        if not self.bitstream.min_fclk_mhz <= fclk_mhz <= FCLK_MHZ:
            raise DeviceError(
                f"FCLK0 is {fclk_mhz:.1f} MHz, but the bitstream needs "
                f"{self.bitstream.min_fclk_mhz:.1f} to {FCLK_MHZ} MHz"
            )
        return self.bitstream.core_mhz_at(fclk_mhz)

    def _open_registers(self) -> Any:
        if self._registers is None:
            raise DeviceError("the accelerator is closed")
        return self._registers


def forget_missing_bitstream(pynq: Any) -> None:
    """PYNQ reads the last bitstream again before it loads another, and fails if that file is gone.

    A record that can be read stays, since it tells PYNQ how to shut that design down.
    """
    state = pynq.pl_server.global_state
    try:
        if state.global_state_file_exists():
            state.load_global_state()
    except (OSError, ValueError):
        state.clear_global_state()


def import_pynq() -> Any:
    # PYNQ finds no device without this, and sudo does not pass it on.
    os.environ.setdefault("XILINX_XRT", "/usr")
    try:
        return importlib.import_module("pynq")
    except ImportError as error:
        raise UserError(
            f"the pynq back end runs on a board, in PYNQ's own Python: {error}"
        ) from error
