"""The input or the weight transform against numpy's matrix products."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from cocotb.utils import get_sim_time

from hw.spec import latency
from hw.spec.config import Config
from hw.spec.winograd import Algorithm, Matrix, Role, matrices_for, transformed_bits
from sim.benches.support import begin, pack, pauses, receive, send, settings, with_extremes
from sim.clocking import PERIOD_NS

#: Odd, so that each algorithm leaves the transpose buffer in another order than it found it.
TILES = 41
LONGEST_LATENCY = 80
BITS = 8


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stalled=[False, True])
async def transforms_tiles_of_each_size(dut: Any, stalled: bool) -> None:
    config, rng = await begin(dut, "i_valid")
    role, channels = settings()["role"], len(dut.i_payload) // BITS
    low, high = -(1 << BITS - 1), (1 << BITS - 1) - 1

    # A size must work after a larger one as well as after a smaller one.
    for algorithm, rows in sorted(all_matrices(config, role).items(), reverse=stalled):
        matrix = np.array(rows)
        size = matrix.shape[1]
        tiles = with_extremes(rng, low, high, (TILES, size, size, channels))
        # For each result, the tile that makes it as large as it can be.
        signs = np.einsum("ai,bj->abij", matrix, matrix).reshape(-1, size, size, 1) > 0
        tiles[: len(signs)] = np.where(signs, low, high)
        expected = np.einsum("ai,tijc,bj->tbac", matrix, tiles, matrix).reshape(-1, channels)

        dut.algorithm.value = int(algorithm)
        await ClockCycles(dut.clk, 2, rising=False)
        started = get_sim_time("ns")
        words = [pack(word, BITS) for word in tiles.reshape(-1, channels)]
        cocotb.start_soon(send(dut, "i", words, pauses(rng) if stalled else None))
        results = await receive(dut, "o", len(expected))

        result_bits = transformed_bits(config.winograd, role, BITS)
        assert results == [pack(word, result_bits) for word in expected]
        assert np.abs(expected + 0.5).max() < 1 << result_bits - 1
        cycles = (get_sim_time("ns") - started) / PERIOD_NS
        assert stalled or cycles <= TILES * max(matrix.shape) ** 2 + LONGEST_LATENCY


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def has_the_latency_that_the_cycle_model_assumes(dut: Any) -> None:
    config, _ = await begin(dut, "i_valid")
    role = settings()["role"]
    for algorithm, rows in all_matrices(config, role).items():
        dut.algorithm.value = int(algorithm)
        await ClockCycles(dut.clk, 2, rising=False)
        await send(dut, "i", [0] * len(rows[0]) ** 2)
        sent = get_sim_time("ns")
        await receive(dut, "o", 1)
        assert (get_sim_time("ns") - sent) / PERIOD_NS == latency.tile_transform(role, algorithm)
        await ClockCycles(dut.clk, LONGEST_LATENCY, rising=False)


def all_matrices(config: Config, role: Role) -> dict[Algorithm, Matrix]:
    return matrices_for(config.winograd, role) | {Algorithm.DIRECT: ((1,),)}
