"""The activation table against indexing, with a different table in each slot and channel."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from hw import layouts
from hw.pe.table import ActivationTable
from hw.spec.descriptors import TABLE_WORDS
from sim.benches.support import begin, pack

STEPS = 1500


@cocotb.test()
async def looks_up_passes_or_voids(dut: Any) -> None:
    config, rng = await begin(dut, "entries_valid")
    channels, blocks = config.array.channels, config.buffers.table_blocks
    table = rng.integers(256, size=(blocks * TABLE_WORDS, channels))
    for address, entry in enumerate(table.tolist()):
        write = layouts.table_write(config).const({"data": entry, "address": address})
        dut.entries_valid.value, dut.entries_payload.value = 1, write.as_bits()
        await FallingEdge(dut.clk)
    dut.entries_valid.value = 0

    codes, slots = rng.integers(256, size=(STEPS, channels)), rng.integers(blocks, size=STEPS)
    enabled, void = rng.random((2, STEPS, 1)) < [[[0.8]], [[0.1]]]
    entries = np.take_along_axis(table, slots[:, None] * TABLE_WORDS + codes, axis=0)
    expected = np.where(enabled, entries, codes) * ~void
    for cycle in range(-1, STEPS - 1):
        if blocks > 1:
            dut.slot.value = int(slots[cycle + 1])
        dut.i.value = pack(codes[cycle], 8)
        dut.enabled.value, dut.void.value = bool(enabled[cycle, 0]), bool(void[cycle, 0])
        if (sent := cycle - ActivationTable.latency) >= 0:
            assert int(dut.o.value) == pack(expected[sent], 8)
        await FallingEdge(dut.clk)
