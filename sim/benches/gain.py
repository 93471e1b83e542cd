"""Gain removal against multiplication by the gain, and against clipping."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge

from hw.spec.arithmetic import RESCALE_INPUT_BITS, SUM_BITS
from hw.spec.winograd import GAIN_SHIFT, TRANSFORMS, Algorithm
from sim.benches.support import begin, pack, settings, with_extremes

STEPS = 100


@cocotb.test()
@cocotb.parametrize(algorithm=list(Algorithm))
async def narrows_sums(dut: Any, algorithm: Algorithm) -> None:
    config, rng = await begin(dut)
    if algorithm and algorithm.tile not in config.winograd:
        algorithm = Algorithm.DIRECT
    limit, shape = 1 << RESCALE_INPUT_BITS - 1, (STEPS, config.array.channels)
    expected = with_extremes(rng, -limit, limit - 1, shape)
    if algorithm:
        sums = expected * TRANSFORMS[algorithm].odd_gain << GAIN_SHIFT
    else:
        sums = (expected + rng.integers(0, 2, shape) * np.sign(expected)) << rng.integers(
            0, 7, shape
        )
        expected = sums.clip(-limit, limit - 1)

    dut.algorithm.value = int(algorithm)
    await ClockCycles(dut.clk, 2, rising=False)
    for cycle in range(STEPS):
        dut.i.value = pack(sums[cycle], SUM_BITS)
        if (sent := cycle - settings()["latency"]) >= 0:
            assert int(dut.o.value) == pack(expected[sent], RESCALE_INPUT_BITS)
        await FallingEdge(dut.clk)
