"""The registers under cocotbext-axi's master, with the bench in the place of the engines."""

from typing import Any

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster

from hw.lib.reset import FLUSH_CYCLES
from hw.spec.registers import Control, Register, Status
from sim.benches.support import begin

_IDLE = ("bus_awvalid", "bus_wvalid", "bus_arvalid", "engines_finished", "engines_causes")


async def attach(dut: Any) -> AxiLiteMaster:
    await begin(dut, *_IDLE, "engines_quiet")
    dut.engines_moves.value = 1
    return AxiLiteMaster(AxiLiteBus.from_prefix(dut, "bus"), dut.clk)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_narrow_write_changes_only_its_bytes(dut: Any) -> None:
    cpu = await attach(dut)
    await cpu.write_dword(Register.DATA_END, 0x11223340)
    await cpu.write(Register.DATA_END + 2, b"\xaa")
    assert await cpu.read_dword(Register.DATA_END) == 0x11AA3340


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_run_ends_only_once_the_bus_is_quiet(dut: Any) -> None:
    cpu = await attach(dut)
    await cpu.write_dword(Register.CONTROL, Control.START)
    await cpu.write_dword(Register.CONTROL, Control.ABORT)
    await ClockCycles(dut.clk, 2 * FLUSH_CYCLES)
    # A start must not wipe out the cause, nor the count, of the run that is still ending.
    await cpu.write_dword(Register.CONTROL, Control.START)
    assert await cpu.read_dword(Register.STATUS) == Status.BUSY | Status.ABORTED
    assert await cpu.read_dword(Register.CYCLES) > 2 * FLUSH_CYCLES

    dut.engines_quiet.value = 1
    await ClockCycles(dut.clk, 2 * FLUSH_CYCLES)
    assert await cpu.read_dword(Register.STATUS) == Status.DONE | Status.ABORTED


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_queued_run_keeps_its_settings_and_its_interrupt(dut: Any) -> None:
    cpu = await attach(dut)
    for length, command in ((1, Control.START), (2, Control.QUEUE), (3, Control.ACKNOWLEDGE)):
        await cpu.write_dword(Register.TABLE_LENGTH, length)
        await cpu.write_dword(Register.CONTROL, command)
    assert dut.settings_table_length.value == 1

    dut.engines_quiet.value = dut.engines_finished.value = 1
    await ClockCycles(dut.clk, 4 * FLUSH_CYCLES)
    assert dut.settings_table_length.value == 2
    for status in (Status.DONE, Status.DONE, 0):
        assert await cpu.read_dword(Register.STATUS) == status
        await cpu.write_dword(Register.CONTROL, Control.ACKNOWLEDGE)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def an_abort_at_any_moment_leaves_no_run_behind(dut: Any) -> None:
    cpu = await attach(dut)
    dut.engines_quiet.value = 1
    for wait in range(FLUSH_CYCLES + 16):
        await cpu.write_dword(Register.CONTROL, Control.START)
        await cpu.write_dword(Register.CONTROL, Control.QUEUE)
        dut.engines_finished.value = 1
        await ClockCycles(dut.clk, 2)
        dut.engines_finished.value = 0
        await ClockCycles(dut.clk, wait + 1)
        await cpu.write_dword(Register.CONTROL, Control.ABORT)
        await ClockCycles(dut.clk, 2 * FLUSH_CYCLES)
        assert not await cpu.read_dword(Register.STATUS) & (Status.BUSY | Status.QUEUED)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_failed_run_holds_back_the_queued_one(dut: Any) -> None:
    cpu = await attach(dut)
    await cpu.write_dword(Register.CONTROL, Control.START)
    await cpu.write_dword(Register.CONTROL, Control.QUEUE)
    dut.engines_quiet.value = dut.engines_causes.value = 1
    await ClockCycles(dut.clk, 2)
    dut.engines_causes.value = 0
    await ClockCycles(dut.clk, 4 * FLUSH_CYCLES)
    assert await cpu.read_dword(Register.STATUS) == Status.DONE | Status.READ_ERROR | Status.QUEUED
