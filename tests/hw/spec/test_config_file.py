import json
import re
from dataclasses import asdict, replace

import pytest

from hw.spec.boards import BOARDS
from hw.spec.config_file import CONFIG_DIR, board_config, config_from_dict, load_config
from hw.spec.errors import UserError


def tiny_with(key, value):
    values = asdict(board_config("tiny"))
    section, _, name = key.rpartition(".")
    (values[section] if section else values)[name] = value
    return values


@pytest.mark.parametrize("path", sorted(CONFIG_DIR.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_configuration_survives_json(path):
    config = load_config(path)
    assert config.name == path.stem
    assert config_from_dict(json.loads(json.dumps(asdict(config)))) == config


def test_board_names_ignore_case_and_underscores():
    assert board_config("PYNQ_Z2").name == "pynq-z2"
    with pytest.raises(UserError, match="unknown board 'pynqz2'; did you mean 'pynq-z2'"):
        board_config("pynqz2")


def test_winograd_sizes_are_sorted():
    assert config_from_dict(tiny_with("winograd", [4, 2])).winograd == (2, 4)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("array", 16),
        ("array.channels", 12),
        ("array.channels", 8.0),
        ("array.lanes", True),
        ("array.lanes", 9),
        ("array.read_ports", 5),
        ("array.depthwise_lanes", -1),
        ("buffers.table_blocks", 3),
        ("buffers.depthwise_steps", 64),
        ("buffers.scratchpad_words", 1023),
        ("buffers.weight_steps", 384),
        ("buffers.patch_steps", 64),
        ("buffers.bias_words", 8192),
        ("buffers.pool_words", [64]),
        ("winograd", [3]),
        ("winograd", [2, 2]),
        ("winograd", 2),
        ("ports.data_bits", 32),
        ("ports.burst_beats", 32),
        ("ports.outstanding_bursts", 0),
        ("clocks.core_mhz", "fast"),
        ("clocks.core_mhz", float("nan")),
        ("clocks.array_ratio", 3),
    ],
)
def test_illegal_value_names_its_key(key, value):
    with pytest.raises(UserError, match=re.escape(f"my.yaml: {key} must")):
        config_from_dict(tiny_with(key, value), "my.yaml")


def test_a_word_holds_at_least_one_beat():
    with pytest.raises(UserError, match=r"array\.channels must be at least 16"):
        config_from_dict(tiny_with("ports.data_bits", 128))


def test_each_depthwise_lane_needs_a_read_port():
    with pytest.raises(UserError, match=r"array\.depthwise_lanes must be at most .* 2, not 3"):
        config_from_dict(tiny_with("array.depthwise_lanes", 3))


@pytest.mark.parametrize(
    ("base", "array", "ports", "depthwise_lanes"),
    [
        ("tiny", "lanes: 1", 1, 0),
        ("tiny", "lanes: 5", 2, 0),
        ("tiny", "lanes: 1, read_ports: 3", 3, 0),
        ("tiny-mobile", "lanes: 1", 3, 3),
        ("tiny-mobile", "read_ports: 1", 1, 1),
        ("tiny-mobile", "depthwise_lanes: 0", 2, 0),
        ("zybo-z7-10", "lanes: 1", 1, 0),
    ],
)
def test_inherited_keys_suit_the_stated_ones(tmp_path, base, array, ports, depthwise_lanes):
    (tmp_path / "my.yaml").write_text(f"extends: {base}\narray: {{{array}}}")
    found = load_config(tmp_path / "my.yaml").array
    assert (found.read_ports, found.depthwise_lanes) == (ports, depthwise_lanes)


@pytest.mark.parametrize("array", ["lanes: three", "lanes: 0", "read_ports: 0", "read_ports: []"])
def test_a_stated_key_is_blamed_and_not_an_inherited_one(tmp_path, array):
    (tmp_path / "my.yaml").write_text(f"extends: tiny-mobile\narray: {{{array}}}")
    with pytest.raises(UserError, match=rf"array\.{array.split(':')[0]} must"):
        load_config(tmp_path / "my.yaml")


def test_misspelt_and_missing_keys():
    with pytest.raises(UserError, match=r"unknown key array\.lane; did you mean 'lanes'"):
        config_from_dict(tiny_with("array.lane", 2))
    with pytest.raises(UserError, match=r"missing key array\.lanes"):
        config_from_dict(tiny_with("array", {"channels": 8}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"a: [", "not valid YAML"),
        (b"\xff\x00", "not valid"),
        (b"", "top"),
        (b"clocks: {}\nclocks: {}", "'clocks' is repeated"),
        (b"[\n" * 100, "limit"),
        (b"#" * 70_000, "limit"),
    ],
)
def test_unusable_file_is_named(tmp_path, content, cause):
    path = tmp_path / "my.yaml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=rf"my\.yaml: .*{cause}"):
        load_config(path)


def test_extending_changes_only_the_keys_given(tmp_path):
    (tmp_path / "slow.yaml").write_text("extends: TINY\nclocks: {core_mhz: 50}\nwinograd: [2]")
    expected = tiny_with("clocks.core_mhz", 50) | {"name": "slow", "winograd": (2,)}
    assert asdict(load_config(tmp_path / "slow.yaml")) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "é tiny.yaml").write_text("extends: tiny\n\nname: tiny\n", encoding, newline="\r\n")
    assert load_config(tmp_path / "é tiny.yaml") == board_config("tiny")


def test_extending_an_unknown_configuration_is_refused(tmp_path):
    (tmp_path / "my.yaml").write_text("extends: tinny")
    with pytest.raises(UserError, match=r"my\.yaml: extends unknown .* did you mean 'tiny'"):
        load_config(tmp_path / "my.yaml")


@pytest.mark.parametrize("name", BOARDS)
def test_boards_with_one_chip_share_a_core(name):
    first = next(other for other, board in BOARDS.items() if board.chip == BOARDS[name].chip)
    assert board_config(name) == replace(board_config(first), name=name, board=name)


@pytest.mark.parametrize(
    ("name", "rate"), [("pynq-z2", 1500), ("ebaz4205", 1500), ("zedboard", 3000), ("kv260", 9600)]
)
def test_ddr_is_rated_by_its_width(name, rate):
    assert board_config(name).ddr.bytes_per_us == rate
