import argparse
import json
from dataclasses import asdict, replace

import pytest

from hw.spec import target
from hw.spec.boards import BOARDS, XC7Z020
from hw.spec.config_file import board_config, config_from_dict
from hw.spec.errors import UserError

REPORT = {
    "passed": True,
    "ddr": {"mb_per_s": {"measured": 1200.2}, "latency_ns": {"measured": 399.8}},
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "my.yaml": "extends: tiny",
        "slow.yaml": "extends: pynq-z2\nmeasured_ddr: {mb_per_s: 1200, latency_ns: 400}",
        "failed.json": json.dumps(REPORT | {"passed": False}),
        "report.json": json.dumps({"config": {}}),
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "selftest.json").write_text(json.dumps(REPORT), encoding="utf-16")


def chosen(*arguments):
    parser = argparse.ArgumentParser()
    target.add_target_options(parser)
    target.add_ddr_option(parser)
    return target.config_from(parser.parse_args(arguments))


def test_board_and_configuration_must_agree():
    assert chosen() == board_config("pynq-z2")
    assert chosen("--config", "my.yaml", "--board", "PYNQ_Z2").name == "my"
    with pytest.raises(UserError, match=r"my\.yaml: is for the board 'pynq-z2', but 'kv260'"):
        chosen("--config", "my.yaml", "--board", "kv260")


@pytest.mark.parametrize(
    "arguments", ["--ddr=1200,400", "--ddr=1200, 400", "--ddr=selftest.json", "--config=slow.yaml"]
)
def test_measured_ddr_changes_the_model_but_not_the_core(arguments):
    config = chosen(arguments)
    assert (config.ddr.bytes_per_us, config.ddr.latency_ns) == (1200, 400)
    assert config.fingerprint == chosen().fingerprint
    assert config_from_dict(json.loads(json.dumps(asdict(config)))) == config


@pytest.mark.parametrize("board", [name for name, each in BOARDS.items() if each.chip == XC7Z020])
def test_every_xc7z020_board_has_both_cores(board):
    first, mobile = (
        target.choose_config(name, ddr=(900, 300)) for name in (board, f"{board}-mobile")
    )
    assert (target.other_core(first), target.other_core(mobile)) == (mobile, first)
    assert mobile.fingerprint == board_config("pynq-z2-mobile").fingerprint
    assert mobile.board == board


def test_only_a_shipped_core_has_another():
    shipped = board_config("pynq-z2")
    slower = replace(shipped, clocks=replace(shipped.clocks, core_mhz=125))
    for config in (slower, *map(board_config, ("tiny", "pynq-z2-single-clock", "kv260"))):
        assert target.other_core(config) is None


def test_measured_ddr_from_python():
    assert target.choose_config(ddr=(1200, 400)) == chosen("--ddr=1200,400")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1200", "a rate in MB/s and a latency in ns"),
        ("1,200,400", "a rate in MB/s and a latency in ns"),
        ("1.2,400", "mb_per_s must be a number from 100"),
        ("1200,0.4", "latency_ns must be a number from 10"),
        ("absent.json", "absent.json: cannot read"),
        ("report.json", "report.json: not a report of `firelane selftest --json`"),
        ("failed.json", "this self-test failed"),
    ],
)
def test_unusable_ddr_figures_are_refused(text, message):
    with pytest.raises(UserError, match=message):
        chosen("--ddr", text)
