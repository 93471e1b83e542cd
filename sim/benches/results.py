"""The accumulators and their ring against sums of random lengths, with idle cycles."""

from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge

from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from sim.benches.support import begin, pack, with_extremes


@cocotb.test()
async def keeps_each_lanes_sums_less_its_excess(dut: Any) -> None:
    config, rng = await begin(dut, "valid")
    lanes, channels, depth = config.array.lanes, config.array.channels, config.result_depth
    expected = []
    for _ in range(depth + 9):
        steps = with_extremes(
            rng, 0, (1 << SUM_BITS) - 1, (int(rng.integers(1, 5)), lanes, channels + 1)
        )
        expected.append((steps[..., :-1] - steps[..., -1:]).sum(axis=0))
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

    await ClockCycles(dut.clk, 2, rising=False)
    for entry in range(len(expected) - depth, len(expected)):
        for lane in range(lanes):
            dut.port_address.value, dut.port_lane.value = entry % depth, lane
            await ClockCycles(dut.clk, latency.RESULT_READ, rising=False)
            assert int(dut.port_sums.value) == pack(expected[entry][lane], SUM_BITS)
