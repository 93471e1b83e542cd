"""The depthwise engine against numpy, behind a scratchpad that stalls far more than a real one."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge, ReadOnly
from numpy.lib.stride_tricks import sliding_window_view

from hw import layouts
from hw.pe.rescale import SCALE
from hw.spec import latency
from hw.spec.arithmetic import CODE_OFFSET, FRACTION_BITS, SHIFTS
from hw.spec.config import Config
from hw.spec.depthwise import ROW_TAPS, product_offset
from hw.spec.descriptors import Depthwise, encode
from sim.benches.support import begin, pack, pauses, receive, send, with_extremes

JOBS = 8
#: The input's rows, blocks and columns.
SHAPE = (8, 3, 20)
#: Sums are divided by two to this power.
DROPPED_BITS = 8
ZERO_POINT = 128
_CONSTANTS = ("table", "scales", "biases", "weights")


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(kernel_rows=[1, 3])
async def waits_for_room_and_ends_with_its_last_word(dut: Any, kernel_rows: int) -> None:
    idle = [f"constants_{name}_valid" for name in _CONSTANTS]
    idle += ["multiply_jobs_valid", "output_jobs_valid", "reads_words_valid", "writes_ready"]
    config, rng = await begin(dut, *idle)
    channels = config.array.channels
    image = with_extremes(rng, 0, 255, (*SHAPE, channels))
    weights = with_extremes(rng, -127, 127, (SHAPE[1], kernel_rows, ROW_TAPS, channels))
    await _load_constants(dut, config, weights)
    windows = sliding_window_view(image - CODE_OFFSET, (kernel_rows, ROW_TAPS), axis=(0, 2))
    sums = np.einsum("ybxcij,bijc->ybxc", windows, weights[:, :, ::-1])
    codes = ((sums + (1 << DROPPED_BITS - 1) >> DROPPED_BITS) + ZERO_POINT).clip(0, 255)

    sizes = [codes.shape[:3], (1, 1, 1), *rng.integers(1, codes.shape[:3], (JOBS - 2, 3)).tolist()]
    jobs = [int.from_bytes(encode(_job(config, kernel_rows, *each)), "little") for each in sizes]
    cocotb.start_soon(_serve_reads(dut, config, image.reshape(-1, channels), pauses(rng)))
    cocotb.start_soon(send(dut, "multiply_jobs", jobs))
    for job, size in zip(jobs, sizes, strict=True):
        taken = cocotb.start_soon(send(dut, "output_jobs", [job]))
        expected = []
        for index in np.ndindex(*size):
            address = int(np.ravel_multi_index(index, SHAPE))
            write = {"data": codes[index].tolist(), "address": address}
            write["bank"] = address % config.array.banks
            expected.append(layouts.scratchpad_write(config).const(write).as_bits())
        found = await receive(dut, "writes", len(expected) - 1, pauses(rng))
        await ClockCycles(dut.clk, 3, rising=False)
        assert not taken.done()
        found += await receive(dut, "writes", 1, pauses(rng))
        assert sorted(found) == sorted(expected)
        await taken


def _job(config: Config, kernel_rows: int, rows: int, blocks: int, columns: int) -> Depthwise:
    """Returns the descriptor for this much of the output, which is laid out as the input is."""
    lead, row_stride, block_stride = ROW_TAPS - 1, SHAPE[1] * SHAPE[2], SHAPE[2]
    bundles, last_lanes = divmod(rows * (columns + lead) - 1, config.array.depthwise_lanes)
    return Depthwise(
        channelwise=1, columns=columns + lead, lead=lead, bundles=bundles + 1,
        last_lanes=last_lanes + 1, input_row_stride=row_stride, tap_row_stride=row_stride,
        even_patch_stride=block_stride, input_height=SHAPE[0], input_width=SHAPE[2],
        kernel_height=kernel_rows, stride_y=1, stride_x=1, dilation_y=1, depth=kernel_rows,
        output_blocks=blocks, zero_point=ZERO_POINT, output_row_stride=row_stride,
        output_block_stride=block_stride, output_column_stride=1,
    )  # fmt: skip


async def _load_constants(dut: Any, config: Config, weights: Any) -> None:
    """Loads the weights, biases that only undo their offsets, and one scale for all channels."""
    blocks, channels = len(weights), config.array.channels
    multiplier = 1 << FRACTION_BITS + SHIFTS[0] - DROPPED_BITS
    scale = SCALE.const({"multiplier": multiplier, "negative_multiplier": multiplier}).as_bits()
    biases = -product_offset(weights).sum(axis=(1, 2))
    for name, layout, entries in (
        ("weights", layouts.tap_write, weights),
        ("biases", layouts.bias_write, biases.astype("<i4").view(np.uint8)),
        ("scales", layouts.scale_write, np.full((blocks, channels), scale, "<u8").view(np.uint8)),
    ):
        words = entries.reshape(
            -1, ROW_TAPS if name == "weights" else entries.shape[1] // channels, channels
        )
        writes = (
            layout(config).const({"data": word, "address": address, "bank": bank}).as_bits()
            for address, entry in enumerate(words.tolist())
            for bank, word in enumerate(entry)
        )
        for write in writes:
            getattr(dut, f"constants_{name}_valid").value = 1
            getattr(dut, f"constants_{name}_payload").value = write
            await FallingEdge(dut.clk)
        getattr(dut, f"constants_{name}_valid").value = 0


async def _serve_reads(dut: Any, config: Config, memory: Any, stalls: Iterator[bool]) -> None:
    answers: deque[int | None] = deque([None] * latency.SCRATCHPAD_READ)
    for stalled in stalls:
        answer = answers.popleft()
        dut.reads_words_valid.value, dut.reads_words_payload.value = answer is not None, answer or 0
        dut.reads_requests_ready.value = not stalled
        await ReadOnly()
        if dut.reads_requests_valid.value and not stalled:
            request = layouts.read_request(config).from_bits(int(dut.reads_requests_payload.value))
            answers.append(pack(memory.take(list(request.addresses), axis=0, mode="wrap"), 8))
        else:
            answers.append(None)
        await FallingEdge(dut.clk)
