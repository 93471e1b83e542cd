"""The AXI masters against cocotbext-axi's memories, which also check the 4 KiB rule."""

from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge
from cocotbext.axi import AxiRamRead, AxiRamWrite, AxiReadBus, AxiWriteBus

from hw.dma.bursts import REQUEST, WINDOW
from hw.spec.config import Config
from sim.benches.support import begin, pauses, receive, send

BASE = 0x1040
MEMORY_BYTES = 1 << 16
WHOLE_MEMORY = WINDOW.const({"start": BASE, "end": MEMORY_BYTES}).as_bits()
REQUESTS = 60
IS_READER = hasattr(cocotb.top, "bus_arvalid")


def random_requests(rng: np.random.Generator, grain: int) -> Iterator[tuple[int, list[range]]]:
    """Requests that start near a 4 KiB boundary, each with the addresses of its rows."""
    for _ in range(REQUESTS):
        length = int(rng.integers(1, rng.choice([40, 600]) // grain)) * grain
        offset = int(
            rng.integers(1, 8) * 4096 - BASE % 4096 + rng.integers(-300, 50) // grain * grain
        )
        stride, rows = length + int(rng.integers(100)) * grain, int(rng.integers(1, 5))
        fields = {"offset": offset, "stride": stride, "length": length - 1, "rows": rows - 1}
        starts = range(BASE + offset, BASE + offset + rows * stride, stride)
        yield REQUEST.const(fields).as_bits(), [range(start, start + length) for start in starts]


async def most_in_flight(dut: Any, config: Config, prefix: str, seen: list[int]) -> None:
    """Appends the bursts in flight in each cycle, and checks their lengths."""
    asks = [getattr(dut, f"bus_{prefix}{name}") for name in ("valid", "ready")]
    ends = [dut.bus_rvalid, dut.bus_rlast] if IS_READER else [dut.bus_bvalid]
    while True:
        await FallingEdge(dut.clk)
        assert int(getattr(dut, f"bus_{prefix}len").value) < config.ports.burst_beats
        seen.append(seen[-1] + all(s.value for s in asks) - all(s.value for s in ends))


@cocotb.test(skip=not IS_READER, timeout_time=2, timeout_unit="ms")
async def reads_the_beats_that_cover_each_row(dut: Any) -> None:
    config, rng = await begin(dut, "requests_valid", "state_halt", "o_ready")
    ram = AxiRamRead(AxiReadBus.from_prefix(dut, "bus"), dut.clk, size=MEMORY_BYTES)
    ram.write(0, rng.bytes(MEMORY_BYTES))
    for channel in (ram.ar_channel, ram.r_channel):
        channel.set_pause_generator(pauses(rng))
    dut.window.value, beat = WHOLE_MEMORY, config.beat_bytes
    requests = list(random_requests(rng, grain=1))
    expected = [
        int.from_bytes(ram.read(address, beat), "little")
        for _, rows in requests
        for row in rows
        for address in range(row.start - row.start % beat, row.stop, beat)
    ]

    in_flight = [0]
    cocotb.start_soon(most_in_flight(dut, config, "ar", in_flight))
    cocotb.start_soon(send(dut, "requests", (bits for bits, _ in requests), pauses(rng)))
    assert await receive(dut, "o", len(expected), pauses(rng)) == expected
    assert 1 < max(in_flight) <= config.ports.outstanding_bursts


@cocotb.test(skip=IS_READER, timeout_time=2, timeout_unit="ms")
async def writes_each_row_and_nothing_else(dut: Any) -> None:
    config, rng = await begin(dut, "requests_valid", "state_halt", "i_valid")
    ram = AxiRamWrite(AxiWriteBus.from_prefix(dut, "bus"), dut.clk, size=MEMORY_BYTES)
    expected = bytearray(rng.bytes(MEMORY_BYTES))
    ram.write(0, expected)
    for channel in (ram.aw_channel, ram.w_channel, ram.b_channel):
        channel.set_pause_generator(pauses(rng))
    dut.window.value, beat = WHOLE_MEMORY, config.beat_bytes
    requests = list(random_requests(rng, grain=beat))
    beats = []
    for address in (address for _, rows in requests for row in rows for address in row[::beat]):
        expected[address : address + beat] = content = rng.bytes(beat)
        beats.append(int.from_bytes(content, "little"))

    in_flight = [0]
    cocotb.start_soon(most_in_flight(dut, config, "aw", in_flight))
    cocotb.start_soon(send(dut, "requests", (bits for bits, _ in requests), pauses(rng)))
    await send(dut, "i", beats, pauses(rng))
    while not dut.state_quiet.value:
        await ClockCycles(dut.clk, 1, rising=False)
    assert ram.read(0, MEMORY_BYTES) == expected
    assert 1 < max(in_flight) <= config.ports.outstanding_bursts


@cocotb.test(skip=IS_READER, timeout_time=1, timeout_unit="ms")
async def completes_its_bursts_without_writing_once_halted(dut: Any) -> None:
    _, rng = await begin(dut, "requests_valid", "state_halt", "i_valid")
    ram = AxiRamWrite(AxiWriteBus.from_prefix(dut, "bus"), dut.clk, size=MEMORY_BYTES)
    ram.write(0, before := rng.bytes(MEMORY_BYTES))
    dut.window.value = WHOLE_MEMORY
    cocotb.start_soon(send(dut, "requests", [REQUEST.const({"length": 4095}).as_bits()]))
    await ClockCycles(dut.clk, 50, rising=False)
    assert not dut.state_quiet.value
    dut.state_halt.value = 1
    while not dut.state_quiet.value:
        await ClockCycles(dut.clk, 1, rising=False)
    assert ram.read(0, MEMORY_BYTES) == before
