"""Reading and validating a configuration. docs/configuration.md describes the keys."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from hw.spec.boards import BOARDS
from hw.spec.config import Array, Buffers, Clocks, Config, MeasuredDdr, Ports
from hw.spec.descriptors import TABLE_ADDRESS_BITS
from hw.spec.errors import UserError, blaming
from hw.spec.files import protect_input
from hw.spec.limits import BLOCK_CHANNELS
from hw.spec.yaml_text import parse_yaml

#: A wheel carries the repository's `configs` folder inside this package (see pyproject.toml).
_PACKAGED = Path(__file__).with_name("configs")
CONFIG_DIR = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "configs"
_MOST_BYTES, _MOST_ITEMS = 1 << 16, 1000


@dataclass(frozen=True)
class _Rule:
    expected: str
    accepts: Callable[[Any], bool]


def _integer(expected: str, legal: Iterable[int]) -> _Rule:
    values = frozenset(legal)
    return _Rule(expected, lambda value: type(value) is int and value in values)


def _one_of(*values: int) -> _Rule:
    return _integer(f"{', '.join(map(str, values[:-1]))} or {values[-1]}", values)


def _between(low: int, high: int) -> _Rule:
    return _integer(f"an integer from {low} to {high}", range(low, high + 1))


def _power_of_two(low: int, high: int) -> _Rule:
    powers = (1 << n for n in range(low.bit_length() - 1, high.bit_length()))
    return _integer(f"a power of two from {low} to {high}", powers)


def _number(low: int, high: int) -> _Rule:
    return _Rule(
        f"a number from {low} to {high}",
        lambda value: type(value) in (int, float) and low <= value <= high,
    )


def _is_tile_list(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(map(_one_of(2, 4).accepts, value))
        and len(set(value)) == len(value)
    )


_NAME = _Rule("a name", lambda value: isinstance(value, str) and value != "")
_SCHEMA: dict[str, Any] = {
    "name": _NAME,
    "board": _NAME,
    "array": {
        "channels": _one_of(*BLOCK_CHANNELS),
        "lanes": _between(1, 8),
        "read_ports": _between(1, 4),
        "depthwise_lanes": _between(0, 4),
    },
    "buffers": {
        "scratchpad_words": _between(1024, 65536),
        "weight_steps": _power_of_two(128, 4096),
        "patch_steps": _power_of_two(128, 4096),
        "bias_words": _power_of_two(128, 4096),
        "pool_words": _power_of_two(64, 4096),
        "table_blocks": _power_of_two(1, 1 << TABLE_ADDRESS_BITS),
        "depthwise_steps": _power_of_two(128, 4096),
    },
    "winograd": _Rule("[], [2], [4] or [2, 4]", _is_tile_list),
    "ports": {
        "data_bits": _one_of(64, 128),
        "burst_beats": _one_of(2, 4, 8, 16),
        "outstanding_bursts": _between(1, 8),
    },
    "clocks": {
        "core_mhz": _number(10, 1000),
        "array_ratio": _one_of(1, 2),
    },
    "measured_ddr": {"mb_per_s": _number(100, 50_000), "latency_ns": _number(10, 5000)},
}
_OPTIONAL = {
    "array.read_ports",
    "array.depthwise_lanes",
    "buffers.table_blocks",
    "buffers.depthwise_steps",
    "measured_ddr",
}


def board_config(name: str) -> Config:
    """Returns one of the configurations in `configs/`. `PYNQ_Z2` means `pynq-z2`."""
    return load_config(_shipped_file(name, complaint="unknown board"))


def load_config(path: str | os.PathLike[str]) -> Config:
    """Reads a YAML file. The configuration is named after the file, unless it has a `name`."""
    return config_from_dict(_read(Path(path)), source=str(Path(path)))


def config_from_dict(values: Any, source: str = "configuration") -> Config:
    """Validates what `dataclasses.asdict` made of a `Config`, and rebuilds it.

    Errors start with `source`.
    """
    _check(values, _SCHEMA, source, key="")
    measured_ddr = values.get("measured_ddr")
    config = Config(
        name=values["name"],
        board=canonical_name(values["board"]),
        array=Array(**values["array"]),
        buffers=Buffers(**values["buffers"]),
        winograd=tuple(sorted(values["winograd"])),
        ports=Ports(**values["ports"]),
        clocks=Clocks(**values["clocks"]),
        measured_ddr=measured_ddr and MeasuredDdr(**measured_ddr),
    )
    if config.board not in BOARDS:
        hint = suggestion(config.board, BOARDS)
        raise UserError(f"{source}: board {config.board!r} is unknown{hint}")
    if config.word_bytes < config.beat_bytes:
        raise UserError(
            f"{source}: array.channels must be at least {config.beat_bytes} when ports.data_bits "
            f"is {config.ports.data_bits}, not {config.array.channels}"
        )
    if config.array.depthwise_lanes > config.array.read_ports:
        raise UserError(
            f"{source}: array.depthwise_lanes must be at most array.read_ports, "
            f"{config.array.read_ports}, not {config.array.depthwise_lanes}"
        )
    return config


def canonical_name(name: str) -> str:
    return name.lower().replace("_", "-")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown word: the nearest known one, or else all."""
    choices = list(known)
    nearest = get_close_matches(word, choices, n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else f"; choose from {', '.join(choices)}"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in CONFIG_DIR.glob("*.yaml"))


def _shipped_file(name: str, complaint: str) -> Path:
    stem, known = canonical_name(name), shipped_names()
    if stem not in known:
        raise UserError(f"{complaint} {name!r}{suggestion(stem, known)}")
    return CONFIG_DIR / f"{stem}.yaml"


def read_small_file(file: Path) -> bytes:
    """Reads a configuration or a report. A large file is refused without being read."""
    protect_input(file)
    try:
        with file.open("rb") as stream:
            text = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file}: cannot read: {error.strerror}") from error
    if len(text) > _MOST_BYTES:
        raise UserError(f"{file}: passes the limit of {_MOST_BYTES:,} bytes for such a file")
    return text


def _read(file: Path) -> Any:
    """Returns the file's keys, laid over those of the configuration that it extends."""
    text = read_small_file(file)
    with blaming(file):
        document = parse_yaml(text, most_items=_MOST_ITEMS)
    if not isinstance(document, dict):
        return document
    document.setdefault("name", file.stem)
    if "extends" not in document:
        return document
    base = _shipped_file(str(document.pop("extends")), f"{file}: extends unknown configuration")
    merged = _overlay(_read(base), document)
    if isinstance(stated := document.get("array"), dict):
        _fit_inherited_keys(merged["array"], stated)
    return merged


def _fit_inherited_keys(array: dict[str, Any], stated: dict[str, Any]) -> None:
    """Lowers the keys that a file inherits to suit those that it states.

    A read port beyond the lanes would idle, and a depthwise lane cannot work without a port.
    """
    lanes, ports, depthwise = (
        array.get(key, 0) for key in ("lanes", "read_ports", "depthwise_lanes")
    )
    if not all(type(each) is int for each in (lanes, ports, depthwise)):
        return  # Validation will name the key.
    if ports and "read_ports" not in stated:
        array["read_ports"] = min(ports, max(lanes, depthwise))
    elif depthwise and "depthwise_lanes" not in stated:
        array["depthwise_lanes"] = min(depthwise, ports)


def _overlay(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}


def _check(value: Any, schema: _Rule | dict[str, Any], source: str, key: str) -> None:
    if isinstance(schema, _Rule):
        if not schema.accepts(value):
            raise UserError(f"{source}: {key} must be {schema.expected}, not {value!r}")
        return
    if value is None and key == "measured_ddr":
        return
    if not isinstance(value, Mapping):
        raise UserError(f"{source}: {key or 'the top level'} must hold {', '.join(schema)}")
    prefix = f"{key}." if key else ""
    for name in value:
        if name not in schema:
            raise UserError(f"{source}: unknown key {prefix}{name}{suggestion(str(name), schema)}")
    for name, inner in schema.items():
        if name in value:
            _check(value[name], inner, source, prefix + name)
        elif prefix + name not in _OPTIONAL:
            raise UserError(f"{source}: missing key {prefix}{name}")
