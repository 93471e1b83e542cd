"""The weight loader against numpy: every section of its stream lands at its own address."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import cocotb
import numpy as np

from hw import layouts
from hw.spec.config import Config
from hw.spec.depthwise import ROW_TAPS
from hw.spec.descriptors import PARAMETER_WORDS, SCALE_WORDS, TABLE_WORDS, Weights, encode
from hw.spec.tables import DIFFERENCES, pack
from hw.spec.winograd import Algorithm, matrices_for
from sim.benches.support import begin, pauses, receive, send, with_extremes

JOBS = 30


class Stream:
    """Draws jobs, and keeps their bytes and the writes that each of the loader's ports owes."""

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self.content = b""
        self.writes: dict[str, list[int]] = defaultdict(list)

    def tables(self, *, depthwise: bool, packed: bool) -> Weights:
        """They begin in the last slot, and wrap round to the first."""
        slots = self._config.buffers.table_blocks
        job = Weights(
            activation_table=1, packed=packed, table_address=slots - 1, tables=2,
            depthwise=depthwise,
        )  # fmt: skip
        shape = job.tables, TABLE_WORDS, self._config.array.channels
        rises = self._rng.choice(DIFFERENCES if packed else range(256), shape)
        rises[:, 0] = self._rng.integers(256, size=rises[:, 0].shape)
        entries = rises.cumsum(axis=1).astype(np.uint8)
        self.content += (pack(entries) if packed else entries).tobytes()
        for index, data in enumerate(np.concatenate(entries).tolist()):
            address = (job.table_address * TABLE_WORDS + index) % (slots * TABLE_WORDS)
            self._owe(job, "table", layouts.table_write, data=data, address=address)
        return job

    def weights(self, *, depthwise: bool) -> Weights:
        scales, biases, pairs, address = self._rng.integers(1, [3, 3, 3, 60]).tolist()
        job = Weights(
            scale_address=address, scales=scales, bias_address=address + 1, biases=biases,
            weight_address=address + 2, matrices=2 * pairs, depthwise=depthwise,
        )  # fmt: skip
        for name, layout, count, words, first in (
            ("scales", layouts.scale_write, scales, SCALE_WORDS, job.scale_address),
            ("biases", layouts.bias_write, biases, PARAMETER_WORDS, job.bias_address),
        ):
            for entry, bank in np.ndindex(count, words):
                self._owe(job, name, layout, data=self._word(), address=first + entry, bank=bank)
        if depthwise:
            self._matrices(job, ROW_TAPS, layouts.tap_write)
        else:
            job.algorithm, job.diagonal = self._rng.integers([len(Algorithm), 2]).tolist()
            rows = 1 if job.diagonal else self._config.array.channels
            self._matrices(job, rows, layouts.weight_write, diagonal=job.diagonal)
        return job

    def _matrices(self, job: Weights, rows: int, layout: Any, **fields: int) -> None:
        config, channels = self._config, self._config.array.channels
        transforms = matrices_for(config.winograd, "weight") | {Algorithm.DIRECT: ((1,),)}
        spread = np.array(transforms[Algorithm(job.algorithm)])
        for matrix, row in np.ndindex(job.matrices, rows):
            kernel = with_extremes(self._rng, -127, 127, (*[spread.shape[1]] * 2, channels))
            self.content += kernel.astype(np.int8).tobytes()
            steps = np.einsum("ai,ijc,bj->bac", spread, kernel, spread).reshape(-1, channels)
            for step, data in enumerate(steps.tolist(), job.weight_address + matrix * len(steps)):
                self._owe(job, "weights", layout, data=data, address=step, bank=row, **fields)

    def _word(self) -> list[int]:
        self.content += (word := self._rng.bytes(self._config.word_bytes))
        return list(word)

    def _owe(self, job: Weights, name: str, layout: Any, **write: Any) -> None:
        port = f"depthwise_{name}" if job.depthwise else name
        self.writes[port].append(layout(self._config).const(write).as_bits())


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def sorts_and_transforms_its_stream(dut: Any) -> None:
    config, rng = await begin(dut, "jobs_valid", "even_valid", "odd_valid", "biases_ready")
    stream = Stream(config, rng)
    draws: list[Callable[..., Weights]] = [stream.weights] * JOBS
    draws[3:7] = [partial(stream.tables, packed=each) for each in (True, True, False, True)]
    descriptors = [draw(depthwise=index % 3 == 1) for index, draw in enumerate(draws)]

    jobs = [int.from_bytes(encode(each), "little") for each in descriptors]
    beats = np.frombuffer(stream.content, "<u8").tolist()
    for port, payloads in (("jobs", jobs), ("even", beats[0::2]), ("odd", beats[1::2])):
        cocotb.start_soon(send(dut, port, payloads, pauses(rng)))
    received = {
        port: cocotb.start_soon(
            receive(dut, port, len(writes), pauses(rng) if port == "biases" else None)
        )
        for port, writes in stream.writes.items()
    }
    for port, writes in stream.writes.items():
        assert await received[port] == writes, port
