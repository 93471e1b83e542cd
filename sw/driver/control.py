"""Identifying a core, and stopping it."""

from hw.spec.config import Config
from hw.spec.errors import UserError
from hw.spec.registers import CORE_ID, Control, Register, Status
from sw.driver.device import Device, DeviceError

#: The `WATCHDOG` register's value: the core gives a run up if nothing moves for this many cycles.
#: That is far longer than a busy DDR controller keeps a port waiting.
WATCHDOG_CYCLES = 1 << 17


def read_fingerprint(device: Device) -> int:
    if (found := device.read_register(Register.ID)) != CORE_ID:
        raise DeviceError(f"no Firelane core answers: ID {found:#010x}, not {CORE_ID:#010x}")
    return device.read_register(Register.FINGERPRINT)


def check_fingerprint(wanted: Config, found: int, core: str = "the core") -> None:
    if found != wanted.fingerprint:
        raise UserError(
            f"the network was compiled for configuration '{wanted.name}' (fingerprint "
            f"{wanted.fingerprint:#010x}), but {core} has fingerprint {found:#010x}: "
            "give `firelane reschedule` or `compile` the configuration that the core was built from"
        )


def read_status(device: Device) -> Status:
    return Status(device.read_register(Register.STATUS))


def stop(device: Device) -> None:
    """Ends any run, also one that another process left. Afterwards buffers may be freed."""
    device.write_register(Register.CONTROL, Control.ABORT)
    if read_status(device) & Status.BUSY:
        device.wait(2 * WATCHDOG_CYCLES)
        if read_status(device) & Status.BUSY:
            raise DeviceError("the core is still busy: the bus does not complete its bursts")
    # A run that gave up on the bus signals its end twice. ABORT clears both; ACKNOWLEDGE only one.
    device.write_register(Register.CONTROL, Control.ABORT)
