"""The accumulators and their ring against sums of random lengths, with idle cycles."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge
from numpy.typing import NDArray

from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import RESULT_ENTRIES
from sim.benches.support import begin, pack, settings, with_extremes


@cocotb.test()
async def keeps_each_lanes_sums_less_its_excess(dut: Any) -> None:
    config, rng = await begin(dut, "valid")
    lanes, channels, width = config.array.lanes, config.array.channels, settings()["width"]
    entries: list[list[NDArray[np.int64]]] = []
    for count in rng.integers(1, width + 1, RESULT_ENTRIES + 9).tolist():
        entries.append([])
        for place in range(count):
            shape = int(rng.integers(1, 5)), lanes, channels + 1
            steps = with_extremes(rng, 0, (1 << SUM_BITS) - 1, shape)
            entries[-1].append((steps[..., :-1] - steps[..., -1:]).sum(axis=0))
            dut.shared.value = place < count - 1
            await _add(dut, steps, rng)

    await ClockCycles(dut.clk, 2, rising=False)
    for index, sums in list(enumerate(entries))[-RESULT_ENTRIES:]:
        for lane in range(lanes):
            dut.port_address.value, dut.port_lane.value = index % RESULT_ENTRIES, lane
            await ClockCycles(dut.clk, latency.RESULT_READ, rising=False)
            written = int(dut.port_sums.value) % (1 << len(sums) * channels * SUM_BITS)
            assert written == pack([each[lane] for each in sums], SUM_BITS)


async def _add(dut: Any, steps: NDArray[np.int64], rng: np.random.Generator) -> None:
    """Sends the steps of one sum."""
    for index, step in enumerate(steps.tolist()):
        dut.valid.value, dut.last.value = 1, index == len(steps) - 1
        await FallingEdge(dut.clk)
        for lane, (*sums, excess) in enumerate(step):
            getattr(dut, f"excess_{lane}").value = excess
            for channel, value in enumerate(sums):
                getattr(dut, f"sums_{lane}_{channel}").value = value
        dut.valid.value = 0
        if rng.random() < 0.3:
            await FallingEdge(dut.clk)
