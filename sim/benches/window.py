"""The sliding window against a list of each step's words, with short bundles and idle cycles."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from hw.depthwise.window import Window
from hw.spec.depthwise import HISTORY_STEPS, ROW_TAPS
from sim.benches.support import begin, pack, pauses

BUNDLES = 12


@cocotb.test()
@cocotb.parametrize(steps=[1, 2, 3, HISTORY_STEPS])
async def keeps_the_last_items_of_each_step(dut: Any, steps: int) -> None:
    config, rng = await begin(dut, "valid")
    lanes, channels = config.array.depthwise_lanes, config.array.channels
    words = rng.integers(256, size=(steps, BUNDLES * lanes, channels))
    waiting, stalls = list(np.ndindex(BUNDLES, steps)), pauses(rng)
    due: dict[int, int] = {}
    cycle = 0
    while waiting or due:
        if valid := bool(waiting) and not next(stalls):
            bundle, step = waiting.pop(0)
            first, end = bundle * lanes, (bundle + 1) * lanes
            dut.step.value, dut.i.value = step, pack(words[step, first:end], 8)
            if first >= ROW_TAPS - 1:
                due[cycle + Window.latency] = pack(words[step, first - ROW_TAPS + 1 : end], 8)
        else:
            dut.i.value = pack(rng.integers(256, size=(lanes, channels)), 8)
        dut.valid.value = valid
        if cycle in due:
            assert int(dut.o.value) == due.pop(cycle)
        await FallingEdge(dut.clk)
        cycle += 1
