"""Rescaling against the formulas of `hw.spec.arithmetic`, in each of its modes."""

from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge

from hw.pe.rescale import RESCALE_TAG, SCALE
from hw.spec.arithmetic import FRACTION_BITS, MULTIPLIER_BITS, RESCALE_INPUT_BITS, SHIFTS
from sim.benches.support import begin, pack, settings, with_extremes

PAIRS = 150
#: Vectors in each average.
PIXELS = 3
#: The averages in progress, as `2 * block + half`. They are few, so that they come back to back.
AVERAGES = (0, 1, 30)
MODES = ("leaky", "relu", "wide", "average", "product")


@cocotb.test()
@cocotb.parametrize(mode=MODES)
async def rescales(dut: Any, mode: str) -> None:
    config, rng = await begin(dut, "tag")
    channels, zero_point = config.array.channels, int(rng.integers(256))
    for name in MODES[1:]:
        getattr(dut, name).value = name == mode or (name, mode) == ("relu", "average")
    if settings()["plain"]:
        mode = {"wide": "leaky", "average": "relu"}.get(mode, mode)
    # Both halves of a wide pair have the same operands.
    shape = (PAIRS, 1 if mode == "wide" else 2, channels)

    def spread(bits: int, low: int) -> Any:
        values = with_extremes(rng, low << bits, (1 << bits) - 1, shape) >> rng.integers(
            bits, size=shape
        )
        return np.broadcast_to(values, (PAIRS, 2, channels))

    sums = spread(MULTIPLIER_BITS if mode == "product" else RESCALE_INPUT_BITS - 1, -1)
    positive, negative = (
        spread(MULTIPLIER_BITS - (mode == "average") * 2, 0),
        spread(MULTIPLIER_BITS, -1),
    )
    choices = np.broadcast_to(rng.integers(len(SHIFTS), size=shape), sums.shape)
    slots, continues = np.tile([0, 1], (PAIRS, 1)), np.zeros((PAIRS, 2), int)

    factors = np.where(sums < 0, 0 if mode in ("relu", "average") else negative, positive)
    scaled = sums * (sums[:, :1] if mode == "product" else factors) >> np.array(SHIFTS)[choices]
    if mode == "average":
        slots = rng.choice(AVERAGES, slots.shape)
        for slot in AVERAGES:
            own = list(zip(*np.nonzero(slots == slot), strict=True))
            for index in filter(lambda index: index % PIXELS, range(len(own))):
                scaled[own[index]] += scaled[own[index - 1]]
                continues[own[index]] = 1
    bits = 16 if mode == "wide" else 8
    drop = FRACTION_BITS + 8 - bits
    codes = (scaled + (zero_point << FRACTION_BITS) + (1 << drop - 1) >> drop).clip(
        0, (1 << bits) - 1
    )
    assert len(np.unique(codes)) > 30

    dut.zero_point.value = zero_point
    await ClockCycles(dut.clk, 2, rising=False)
    due, latency = {}, settings()["latency"]
    for cycle, vector in enumerate(with_pauses(rng, 2 * PAIRS)):
        pair, half = divmod(int(rng.integers(2 * PAIRS)) if vector is None else vector, 2)
        tag = {"valid": int(vector is not None), "continues": int(continues[pair, half])}
        tag["block"], tag["half"] = divmod(int(slots[pair, half]), 2)
        scales = (
            SCALE.const({"multiplier": p, "negative_multiplier": n, "shift": s}).as_bits()
            for p, n, s in zip(
                *(each[pair, half].tolist() for each in (positive, negative, choices)), strict=True
            )
        )
        dut.tag.value = RESCALE_TAG.const(tag).as_bits()
        dut.i.value = pack(sums[pair, half], RESCALE_INPUT_BITS)
        dut.scales.value = sum(scale << index * SCALE.size for index, scale in enumerate(scales))
        if vector is not None and (half or mode != "product"):
            expected = np.split(codes[pair, half], 2)[half] if mode == "wide" else codes[pair, half]
            due[cycle + latency] = pack(expected, bits)
        if cycle in due:
            assert int(dut.o.value) == due[cycle]
        await FallingEdge(dut.clk)


def with_pauses(rng: np.random.Generator, count: int) -> Iterator[int | None]:
    """None is a cycle in which the block sees some other vector, marked as not valid."""
    for vector in range(count):
        yield from [None] * int(rng.choice([0, 0, 0, 1, 3]))
        yield vector
