"""The faults. Each runs a network once, checks how that ends, and returns the final status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from hw.ctrl.dispatch import built_kinds
from hw.spec.descriptors import (
    DESCRIPTOR_BYTES,
    KIND_BITS,
    SEQUENCE_BITS,
    WAIT_FIELDS,
    Transfer,
    Weights,
    decode_table,
    encode,
)
from hw.spec.registers import Control, Register, Status
from sim.rtl_device.ddr import BusError, Master
from sim.soak.rig import WATCHDOG_CYCLES, Rig, SoakError, Subject
from sw.driver.control import read_status
from sw.driver.core import Run
from sw.driver.faults import RunFaultError

Fault = Callable[[Rig, Subject], Status]

#: Far more than it takes to complete the bursts in flight.
_DRAIN_CYCLES = 2000


def bus_error(master: Master, error: BusError, rig: Rig, subject: Subject) -> Status:
    rig.device.refuse(master, error, after=rig.below(subject.responses[master]))
    cause = Status.WRITE_ERROR if master == Master.STORE else Status.READ_ERROR
    return _must_fail(rig, rig.start(subject), cause)


def short_bus_stop(rig: Rig, subject: Subject) -> Status:
    run = _part_way(rig, subject)
    rig.device.stop_bus(rig.below(WATCHDOG_CYCLES // 2))
    rig.finish(run)
    return Status.DONE


def long_bus_stop(rig: Rig, subject: Subject) -> Status:
    """Stops the bus past the watchdog. The interrupt must come first, and `BUSY` fall later."""
    run, cycles = _part_way(rig, subject), subject.cycles + 3 * WATCHDOG_CYCLES
    rig.device.stop_bus(cycles)
    _must_end_within(rig, cycles)
    status = _right_or_failed(rig, run, Status.STALLED)
    rig.core.stop()
    rig.device.stop_bus(0)
    return status


def abort(rig: Rig, subject: Subject) -> Status:
    run = _part_way(rig, subject)
    rig.device.write_register(Register.CONTROL, Control.ABORT)
    _must_end_within(rig, _DRAIN_CYCLES)
    return _right_or_failed(rig, run, Status.ABORTED)


def illegal_descriptor(rig: Rig, subject: Subject) -> Status:
    index = rig.below(subject.resident.program.table_length)
    noise = bytearray(rig.rng.bytes(DESCRIPTOR_BYTES))
    while noise[0] % (1 << KIND_BITS) in built_kinds(subject.resident.program.config):
        noise[0] = rig.below(256)
    with _corrupted(subject, index, bytes(noise)):
        return _must_fail(rig, rig.start(subject), Status.DESCRIPTOR_ERROR, index)


def stray_descriptor(rig: Rig, subject: Subject) -> Status:
    """Aims a transfer at another network's memory, where the bus would not refuse it."""
    resident, table = subject.resident, decode_table(subject.resident.program.table)
    transfers = [(i, each) for i, each in enumerate(table) if isinstance(each, Weights | Transfer)]
    index, transfer = transfers[rig.below(len(transfers))]
    others = [each.resident.data for each in rig.subjects if each is not subject]
    own = resident.constants if isinstance(transfer, Weights) else resident.data
    offset = (others[rig.below(len(others))].address - own.address) % (1 << 32)
    with _corrupted(subject, index, encode(replace(transfer, offset=offset))):
        return _must_fail(rig, rig.start(subject), Status.WINDOW_ERROR, index)


def unmet_dependency(rig: Rig, subject: Subject) -> Status:
    table = decode_table(subject.resident.program.table)
    index = rig.below(len(table))
    kinds = built_kinds(subject.resident.program.config)
    wait = WAIT_FIELDS[kinds[rig.below(len(kinds))]]
    never = replace(table[index], **{wait: (1 << SEQUENCE_BITS - 1) - 1})
    with _corrupted(subject, index, encode(never)):
        return _must_fail(rig, rig.start(subject), Status.STALLED)


def flipped_bits(rig: Rig, subject: Subject) -> Status:
    """Corrupts a descriptor. It may still be legal, so only an orderly end is required."""
    program = subject.resident.program
    index = rig.below(program.table_length)
    encoded = bytearray(program.table[index * DESCRIPTOR_BYTES :][:DESCRIPTOR_BYTES])
    for _ in range(1 + rig.below(8)):
        encoded[rig.below(DESCRIPTOR_BYTES)] ^= 1 << rig.below(8)
    with _corrupted(subject, index, bytes(encoded)):
        run = rig.start(subject)
        # A count may have grown a thousandfold.
        if not rig.device.wait(2 * (subject.cycles + WATCHDOG_CYCLES)):
            rig.device.write_register(Register.CONTROL, Control.ABORT)
            _must_end_within(rig, _DRAIN_CYCLES)
        status = read_status(rig.device)
        with suppress(RunFaultError):
            rig.core.finish(run)
    if status & Status.BUSY:
        raise SoakError("the core could not complete its bursts")
    return status


FAULTS: dict[str, Fault] = {
    f"{error.name} on {master.name.lower()}": partial(bus_error, master, error)
    for master in Master
    for error in BusError
} | {
    fault.__name__.replace("_", " "): fault
    for fault in (
        short_bus_stop,
        long_bus_stop,
        abort,
        illegal_descriptor,
        stray_descriptor,
        unmet_dependency,
        flipped_bits,
    )
}


def _part_way(rig: Rig, subject: Subject) -> Run:
    run = rig.start(subject)
    rig.device.wait(rig.below(subject.cycles))
    return run


@contextmanager
def _corrupted(subject: Subject, index: int, encoded: bytes) -> Iterator[None]:
    resident = subject.resident
    resident.table.write(index * DESCRIPTOR_BYTES, encoded)
    yield
    resident.table.write(0, resident.program.table)


def _must_end_within(rig: Rig, cycles: int) -> None:
    if not rig.device.wait(cycles):
        raise SoakError(f"no interrupt came within {cycles:,} cycles")


def _right_or_failed(rig: Rig, run: Run, cause: Status, descriptor: int | None = None) -> Status:
    """Checks that a run failed as it should, or is right if the fault came too late."""
    try:
        rig.finish(run)
    except RunFaultError as error:
        # Only a stopped bus may keep the core busy.
        excused = Status.BUSY if cause == Status.STALLED else Status(0)
        right_cause = error.status & ~excused == Status.DONE | cause
        if not right_cause or descriptor not in (None, error.descriptor):
            raise SoakError(f"expected {cause.name}, but {error}") from error
        return error.status
    return Status.DONE


def _must_fail(rig: Rig, run: Run, cause: Status, descriptor: int | None = None) -> Status:
    status = _right_or_failed(rig, run, cause, descriptor)
    if status != Status.DONE | cause:
        raise SoakError(f"expected {cause.name}, but the status is {status.name}")
    return status
