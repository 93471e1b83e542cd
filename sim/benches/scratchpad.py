"""The scratchpad against a dictionary, with all its readers and writers busy at once."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge, ReadOnly

from hw import layouts
from hw.spec import latency
from hw.spec.config import Config
from sim.benches.support import begin, pack, pauses, send

CLIENTS = 3
ROUNDS = 5
#: Of each reader, in each round.
REQUESTS = 60
READERS, WRITERS = (
    [name.format(index) for index in range(CLIENTS)] for name in ("reads_{}", "writes_{}")
)


@dataclass
class Taken:
    """A request that is on its way through the scratchpad."""

    reader: str
    cycle: int
    words: int
    addresses: list[int]  #: Those that it wants.


class Monitor:
    """Checks the arbitration in each cycle, and the words and the time of each answer."""

    def __init__(self, dut: Any, config: Config) -> None:
        self._dut, self._config = dut, config
        self._memory: dict[int, list[int]] = {}
        self._cycle = self._last_answer = 0
        self.taken: list[Taken] = []
        self.stalls = 0  #: Cycles in which no request could be taken.
        self.extra_cycles = 0  #: That answers were late by.

    async def run(self) -> None:
        while True:
            await ReadOnly()
            self._requests()
            self._answers()
            self._writes()
            await FallingEdge(self._dut.clk)
            self._cycle += 1

    def _get(self, port: str, signal: str) -> int:
        return int(getattr(self._dut, f"{port}_{signal}").value)

    def _writes(self) -> None:
        busy = set()
        for writer in (each for each in WRITERS if self._get(each, "valid")):
            write = layouts.scratchpad_write(self._config).from_bits(self._get(writer, "payload"))
            assert self._get(writer, "ready") == (write.bank not in busy)
            if write.bank not in busy:
                self._memory[write.address] = list(write.data)
            busy.add(write.bank)

    def _requests(self) -> None:
        free = self._get(READERS[0], "requests_ready")
        self.stalls += not free
        for reader in (each for each in READERS if self._get(each, "requests_valid")):
            assert self._get(reader, "requests_ready") == free
            if free:
                self._take(reader)
            free = 0

    def _take(self, reader: str) -> None:
        layout = layouts.read_request(self._config)
        request = layout.from_bits(self._get(reader, "requests_payload"))
        asked = [a if request.wanted >> p & 1 else None for p, a in enumerate(request.addresses)]
        padding = [request.pad_code] * self._config.array.channels
        words = [padding if each is None else self._memory[each] for each in asked]
        wanted = [each for each in asked if each is not None]
        self.taken.append(Taken(reader, self._cycle, pack(words, 8), wanted))

    def _answers(self) -> None:
        for reader in (each for each in READERS if self._get(each, "words_valid")):
            request = self.taken.pop(0)
            assert (reader, self._get(reader, "words_payload")) == (request.reader, request.words)
            extra = self._cycle - max(
                request.cycle + latency.SCRATCHPAD_READ, self._last_answer + 1
            )
            # Ports with equal addresses share a cycle, unless another word of the bank parts them.
            most = self._busiest_bank(request.addresses)
            fewest = self._busiest_bank(list(set(request.addresses)))
            assert fewest <= 1 + extra <= (most if fewest > 1 else 1)
            self._last_answer = self._cycle
            self.extra_cycles += extra

    def _busiest_bank(self, addresses: list[int]) -> int:
        banks = Counter(each % self._config.array.banks for each in addresses)
        return max(banks.values(), default=1)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def serves_every_client_in_order(dut: Any) -> None:
    idle = [f"{each}_requests_valid" for each in READERS] + [f"{each}_valid" for each in WRITERS]
    config, rng = await begin(dut, *idle)
    monitor = Monitor(dut, config)
    cocotb.start_soon(monitor.run())

    # These differ in few bits, so a wrong map of banks or pieces would put two in one place.
    words = config.buffers.scratchpad_words
    used = [each for each in range(words) if each % 256 in (0, 1, 255) or each == words - 1]
    read, written = np.array([], int), rng.permutation(used)
    for _ in range(ROUNDS):
        offers = {
            writer: [_write(config, rng, address) for address in own.tolist()]
            for writer, own in zip(WRITERS, np.array_split(written, CLIENTS), strict=True)
        }
        for reader in READERS if len(read) else ():
            offers[f"{reader}_requests"] = [_request(config, rng, read) for _ in range(REQUESTS)]
        for task in [cocotb.start_soon(send(dut, *each, pauses(rng))) for each in offers.items()]:
            await task
        while monitor.taken:
            await FallingEdge(dut.clk)
        read, written = np.split(rng.permutation(used), [len(used) * 3 // 4])
    assert monitor.stalls == monitor.extra_cycles
    assert monitor.stalls or config.array.read_ports == 1


def _write(config: Config, rng: np.random.Generator, address: int) -> int:
    word, bank = list(rng.bytes(config.word_bytes)), address % config.array.banks
    write = {"data": word, "address": address, "bank": bank}
    return layouts.scratchpad_write(config).const(write).as_bits()


def _request(config: Config, rng: np.random.Generator, readable: Any) -> int:
    """Its addresses are often equal, and those that it does not want are any at all."""
    ports = config.array.read_ports
    wanted = rng.random(ports) < 0.85
    addresses = rng.choice(rng.choice(readable, rng.choice([2, 50])), ports)
    request = {
        "addresses": np.where(wanted, addresses, rng.integers(1 << 16, size=ports)).tolist(),
        "wanted": pack(wanted, 1),
        "pad_code": int(rng.integers(256)),
    }
    return layouts.read_request(config).const(request).as_bits()
