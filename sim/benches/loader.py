"""The loader against slicing: any alignment, overlapping words, and padded rows."""

from typing import Any

import cocotb
import numpy as np

from hw import layouts
from hw.spec.descriptors import PADDING_BYTES, Load, encode
from sim.benches.support import begin, pauses, receive, send

JOBS = 150


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def slides_a_word_along_each_row(dut: Any) -> None:
    config, rng = await begin(dut, "jobs_valid", "i_valid", "o_ready")
    word, beat = config.word_bytes, config.beat_bytes
    memory = np.frombuffer(rng.bytes(4096), np.uint8)
    jobs, beats, expected = [], [], []
    for _ in range(JOBS):
        offset, stride, address, start = rng.integers([200, 200, 60000, 12]).tolist()
        rows, words, word_stride = rng.integers(1, [5, 12, word + 1]).tolist()
        length, padding = (words - 1) * word_stride + word + 1, rng.bytes(PADDING_BYTES)
        end = int(rng.integers(2 * length))
        job = Load(
            offset=offset, stride=stride, length=length, rows=rows, words=words, address=address,
            word_stride=word_stride, valid_start=start, valid_end=end,
            padding=int.from_bytes(padding, "little"),
        )  # fmt: skip
        jobs.append(int.from_bytes(encode(job), "little"))
        for row in range(rows):
            first = offset + row * stride
            covering = range(first - first % beat, first + length, beat)
            beats += [int.from_bytes(memory[at : at + beat].tobytes(), "little") for at in covering]
            for index in range(words):
                at = index * word_stride + np.arange(word)
                padded = np.resize(np.frombuffer(padding, np.uint8), word)
                codes = np.where((start <= at) & (at < end), memory[first + at], padded)
                write = {"data": codes.tolist(), "address": address + row * words + index}
                write["bank"] = write["address"] % config.array.banks
                expected.append(layouts.scratchpad_write(config).const(write).as_bits())

    cocotb.start_soon(send(dut, "jobs", jobs, pauses(rng)))
    cocotb.start_soon(send(dut, "i", beats, pauses(rng)))
    assert await receive(dut, "o", len(expected), pauses(rng)) == expected
