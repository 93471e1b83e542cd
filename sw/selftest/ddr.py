"""Measures DDR's latency and rate as the core sees them, with two tables that only move data."""

import statistics
from collections.abc import Sequence

from hw.spec.config import Config, MeasuredDdr
from hw.spec.descriptors import (
    PARAMETER_WORDS,
    SCALE_WORDS,
    Descriptor,
    Load,
    Store,
    Weights,
    encode,
)
from hw.spec.registers import BUFFER_ALIGNMENT
from sw.driver.core import Core
from sw.driver.traffic import ddr_traffic
from sw.network.program import Program
from sw.schedule.cost.cycle_model import finish_times, run_cycles

_ROUND_TRIPS = 128
#: The core's own share of each round trip, besides its beats. A test holds it to the Verilog.
_CORE_ROUND_TRIP_CYCLES = 15
#: Further than a row of DRAM, so that no read finds its row open from the one before.
_ROUND_TRIP_STRIDE = 4096 + BUFFER_ALIGNMENT
_ROUNDS = 48
#: The weights of one round of the rate's table. Its load and its store last as long.
_ROUND_MATRICES = 32


def measure_ddr(core: Core, config: Config, runs: int) -> MeasuredDdr:
    """Returns the medians of `runs` runs."""

    def cycles(program: Program) -> float:
        resident = core.load(program)
        return statistics.median(core.execute(resident) for _ in range(runs))

    mhz = core.device.clock_mhz
    chain, flood = _latency_program(config), _rate_program(config)
    beats = config.word_bytes // config.beat_bytes + 1  # A load reads one byte past its word.
    latency_cycles = cycles(chain) / _ROUND_TRIPS - _CORE_ROUND_TRIP_CYCLES - beats
    return MeasuredDdr(
        mb_per_s=round(ddr_traffic(flood) * mhz / cycles(flood)),
        latency_ns=round(1000 * latency_cycles / mhz),
    )


def most_mb_per_s(config: Config, mhz: float) -> int:
    """Returns the most that the core can draw. A measured rate near this is only a lower bound."""
    return round((config.word_bytes + 2 * config.beat_bytes) * mhz)


def _latency_program(config: Config) -> Program:
    """Loads of one word, each of which waits for the one before."""
    table = [
        _load(config, words=1, offset=n * _ROUND_TRIP_STRIDE, after_loads=n)
        for n in range(_ROUND_TRIPS)
    ]
    return _program(config, table, 0, _ROUND_TRIPS * _ROUND_TRIP_STRIDE)


def _rate_program(config: Config) -> Program:
    """Weights, loads and stores side by side, each as fast as its ports allow.

    Each round waits for the one two before it, so that no engine ends long before the others.
    """
    weight_words = SCALE_WORDS + PARAMETER_WORDS + _ROUND_MATRICES * config.array.channels
    weight_bytes = weight_words * config.word_bytes
    # The weight loader takes a word in each cycle; the load and the store take a beat each.
    words = weight_words * config.beat_bytes // config.word_bytes
    span = _aligned((words + 2) * config.word_bytes)
    half = _aligned(weight_bytes // 2)
    table: list[Descriptor] = []
    for n in range(_ROUNDS):
        waits = dict.fromkeys(("after_weights", "after_loads", "after_stores"), max(n - 2, 0))
        table += [
            Weights(
                offset=2 * n * half,
                odd_offset=(2 * n + 1) * half,
                length=weight_bytes // 2,
                matrices=_ROUND_MATRICES,
                **waits,
            ),
            _load(config, words=words, offset=2 * n * span, **waits),
            Store(
                offset=(2 * n + 1) * span, length=words * config.word_bytes, words=words, **waits
            ),
        ]
    return _program(config, table, 2 * _ROUNDS * half, 2 * _ROUNDS * span)


def _load(config: Config, *, words: int, offset: int, **waits: int) -> Load:
    length = words * config.word_bytes + 1
    return Load(
        offset=offset,
        length=length,
        words=words,
        word_stride=config.word_bytes,
        valid_end=length,
        **waits,
    )


def _aligned(size: int) -> int:
    return size + -size % BUFFER_ALIGNMENT


def _program(
    config: Config, table: Sequence[Descriptor], constant_bytes: int, data_bytes: int
) -> Program:
    return Program(
        config=config,
        table=b"".join(map(encode, table)),
        table_length=len(table),
        constants=bytes(max(constant_bytes, BUFFER_ALIGNMENT)),
        data_bytes=data_bytes,
        inputs={},
        outputs={},
        layers=(),
        predicted_cycles=run_cycles(finish_times(config, table)),
    )
