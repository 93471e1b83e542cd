"""The cores that `explore` tries: some to start from, and those that differ in one choice."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from hw.spec.boards import BOARDS
from hw.spec.config import PIECE_WORDS, Array, Config
from hw.spec.limits import BLOCK_CHANNELS
from hw.spec.size import estimate_size, fits
from hw.spec.target import other_core

_ARRAY_CHOICES = {
    "channels": BLOCK_CHANNELS,
    "lanes": range(1, 9),
    "read_ports": range(1, 5),
    "depthwise_lanes": range(5),
}
_BUFFER_CHOICES = {
    "weight_steps": (512, 1024),
    "table_blocks": (1, 2, 8),
    "depthwise_steps": (128, 512),
}
_WINOGRAD = (), (2,), (2, 4)
_SCRATCHPAD_WORDS = range(1024, 65536 + 1)
#: The depths of a bank that waste no block RAM: whole pieces, and a power of two besides.
_BANK_DEPTHS = [
    whole + rest
    for whole in range(_SCRATCHPAD_WORDS[-1], -1, -PIECE_WORDS)
    for rest in (2048, 1024, 512, 0)
]


def starting_points(start: Config) -> Iterator[Config]:
    """Yields `start`, the board's other core, and the widest core of each kind that fits."""
    yield from (each for each in (start, other_core(start)) if each and _fits(each))
    lanes, ports, depthwise = (
        _ARRAY_CHOICES[key][::-1] for key in ("lanes", "read_ports", "depthwise_lanes")
    )
    for channels, winograd, engine in product(BLOCK_CHANNELS, _WINOGRAD, ([0], depthwise[:-1])):
        arrays = (Array(channels, a, c, b) for a, b, c in product(lanes, engine, ports))
        kind = (replace(start, array=each, winograd=winograd) for each in arrays)
        if widest := next(_fitted(kind), None):
            yield widest


def neighbours(config: Config) -> Iterator[Config]:
    """Yields the cores that fit, and that differ from `config` in one choice."""
    changed = [replace(config, winograd=each) for each in _WINOGRAD]
    for key, values in _ARRAY_CHOICES.items():
        changed += [replace(config, array=replace(config.array, **{key: n})) for n in values]
    for key, values in _BUFFER_CHOICES.items():
        if key != "depthwise_steps" or config.array.depthwise_lanes:
            changed += [
                replace(config, buffers=replace(config.buffers, **{key: n})) for n in values
            ]
    return _fitted(changed)


def _fitted(configs: Iterable[Config]) -> Iterator[Config]:
    """Yields those that fit the board, each with all the RAM that is left as scratchpad."""
    for config in map(_with_useful_ports, configs):
        if config.word_bytes < config.beat_bytes or not _fits(
            _with_words(config, _SCRATCHPAD_WORDS[0])
        ):
            continue
        sizes = (depth * config.array.banks for depth in _BANK_DEPTHS)
        options = (_with_words(config, each) for each in sizes if each in _SCRATCHPAD_WORDS)
        if largest := next(filter(_fits, options), None):
            yield largest


def _with_useful_ports(config: Config) -> Config:
    """Each depthwise lane needs a read port, and the array uses no more than it has lanes."""
    ports = max(config.array.gather_ports, config.array.depthwise_lanes)
    return replace(config, array=replace(config.array, read_ports=ports))


def _with_words(config: Config, words: int) -> Config:
    return replace(config, buffers=replace(config.buffers, scratchpad_words=words))


def _fits(config: Config) -> bool:
    return fits(estimate_size(config), BOARDS[config.board].chip.budget)
