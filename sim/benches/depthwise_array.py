"""The depthwise engine's multipliers against products, with every weight at every tap."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from hw.depthwise.array import RECODED_BITS, DepthwiseArray
from hw.spec.depthwise import RECODING, ROW_TAPS, product_offset
from sim.benches.support import begin, pack, with_extremes

#: Every weight meets each of these, and as many random inputs.
CORNERS = (-128, -127, -1, 0, 1, 127)


@cocotb.test()
async def multiplies_by_every_weight(dut: Any) -> None:
    config, rng = await begin(dut)
    lanes, channels = config.array.depthwise_lanes, config.array.channels
    every = np.arange(-128, 128)
    # Equal weights at all taps give the largest sums, and shuffled ones tell the taps apart.
    equal = np.repeat(every.reshape(-1, 1, channels), ROW_TAPS, axis=1)
    weights = np.tile(equal, (2 * len(CORNERS), 1, 1))
    inputs = with_extremes(rng, -128, 127, (len(weights), lanes + ROW_TAPS - 1, channels))
    corners = np.repeat(CORNERS, len(equal))
    inputs[: len(corners)] = corners[:, None, None]
    weights[len(corners) :] = rng.permuted(weights[len(corners) :], axis=0)

    expected = [
        (inputs[:, lane : lane + ROW_TAPS][:, ::-1] * weights + product_offset(weights)).sum(axis=1)
        for lane in range(lanes)
    ]
    for cycle in range(len(weights) + DepthwiseArray.latency):
        dut.window.value = pack(inputs[cycle % len(weights)], 8)
        dut.weights.value = pack(weights[cycle % len(weights)] + RECODING, RECODED_BITS)
        if (sent := cycle - DepthwiseArray.latency) >= 0:
            for lane, channel in np.ndindex(lanes, channels):
                found = int(getattr(dut, f"sums_{lane}_{channel}").value)
                assert found == expected[lane][sent, channel]
        await FallingEdge(dut.clk)
