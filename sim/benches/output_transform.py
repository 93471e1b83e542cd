"""The output transform against numpy's matrix products."""

from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge, ReadOnly
from numpy.typing import NDArray

from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.winograd.output import sum_order
from sim.benches.support import begin, pack, pauses, with_extremes
from sim.benches.transform import LONGEST_LATENCY, TILES, all_matrices


@cocotb.test()
@cocotb.parametrize(stalled=[False, True])
async def transforms_tiles_of_each_size(dut: Any, stalled: bool) -> None:
    config, rng = await begin(dut, "i_valid")
    channels, high = config.array.channels, (1 << SUM_BITS - 1) - 1
    for algorithm, rows in sorted(all_matrices(config, "output").items(), reverse=stalled):
        matrix, span = np.array(rows), algorithm.span
        tiles = with_extremes(rng, -high - 1, high, (TILES, span, span, channels))
        expected = np.einsum("ai,tijc,bj->tbac", matrix, tiles, matrix).reshape(-1, channels)
        sums = tiles.reshape(TILES, -1, channels)[:, sum_order(algorithm)]
        lines = sums.reshape(TILES * span, algorithm.line_entries, -1)
        transfers = list(_cycles(lines, pauses(rng) if stalled else None))

        dut.algorithm.value = int(algorithm)
        await ClockCycles(dut.clk, 2, rising=False)
        pixels = await _run(dut, transfers)
        assert list(pixels.values()) == [pack(word, SUM_BITS) for word in expected]
        sent = [cycle for cycle, each in enumerate(transfers) if each is not None]
        ends, begins = sent[algorithm.entries - 1 :: algorithm.entries], list(pixels)
        delays = np.subtract(begins[:: algorithm.tile**2], ends)
        assert (delays == latency.tile_transform("output", algorithm)).all()


def _cycles(lines: NDArray[np.int64], stalls: Iterator[bool] | None) -> Iterator[int | None]:
    """Yields the transfer of each cycle. Gaps come only between lines."""
    for line in lines:
        while stalls and next(stalls):
            yield None
        yield from (pack(transfer, SUM_BITS) for transfer in line)


async def _run(dut: Any, transfers: list[int | None]) -> dict[int, int]:
    """Returns each pixel by the cycle of its `valid`. Between transfers, the payload is noise."""
    valids, payloads, lead = [], [], latency.BIAS_READ
    idle = [None] * LONGEST_LATENCY
    for coming, present in zip(transfers + idle, idle[:lead] + transfers + idle, strict=False):
        dut.i_valid.value = coming is not None
        dut.i_payload.value = (1 << len(dut.i_payload)) // 7 if present is None else present
        await ReadOnly()
        valids.append(bool(dut.o_valid.value))
        payloads.append(int(dut.o_payload.value))
        await FallingEdge(dut.clk)
    return {cycle: payloads[cycle + lead] for cycle, valid in enumerate(valids) if valid}
