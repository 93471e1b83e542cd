import json
from dataclasses import replace
from pathlib import Path

import pytest

from hw.spec.config import MeasuredDdr
from hw.spec.descriptors import Kind, decode_table
from hw.spec.errors import UserError
from hw.spec.target import choose_config
from sim.pynq.buffer import CachedBuffer
from sw.cli import main
from sw.network.golden import run_golden
from sw.selftest.networks import known_networks


@pytest.mark.parametrize("known", known_networks(), ids=lambda known: known.name)
def test_stored_results_are_the_golden_model_s(known):
    codes = run_golden(known.graph, known.inputs())
    assert known.is_right(codes)
    (output,) = codes.values()
    assert output.std() > 30


def test_the_last_network_runs_on_the_depthwise_engine():
    (program,) = known_networks()[-1].scheduled(choose_config("pynq-z2-mobile")).programs
    assert Kind.DEPTHWISE in {each.kind for each in decode_table(program.table)}


@pytest.mark.parametrize(("core", "networks"), [("tiny", 3), ("tiny-mobile", 4)])
def test_good_board_passes_near_its_prediction(plug_in, capsys, core, networks):
    plug_in(choose_config(core))
    assert main(["selftest", "--runs", "2", "--json"]) == 0
    output, text = capsys.readouterr()
    assert text.endswith("PASSED\n")
    report = json.loads(output)
    (attempt,) = report["attempts"]
    assert len(attempt["networks"]) == networks
    for network in attempt["networks"]:
        assert network["cycles"] == pytest.approx(network["predicted_cycles"], rel=0.2)
    assert report["versions"]["pynq"] == "stand-in"
    assert report["clock_mhz"] == {"measured": 100, "assumed": 100, "bitstream": 100}
    assert min(report["host_ms"]["measured"], report["host_ms"]["assumed"]) > 0


@pytest.mark.parametrize(("mb_per_s", "latency_ns"), [(600, 700), (1000, 150)])
def test_a_slow_ddr_is_measured_and_the_compiler_takes_the_report(
    plug_in, network, capsys, monkeypatch, mb_per_s, latency_ns
):
    plug_in(replace(network.config, measured_ddr=MeasuredDdr(mb_per_s, latency_ns)))
    monkeypatch.setattr("sw.selftest.report.known_networks", list)
    assert main(["selftest", "--runs", "1", "--json"]) == 0
    Path("selftest.json").write_text(output := capsys.readouterr().out)
    ddr = choose_config(ddr="selftest.json").ddr
    assert ddr.bytes_per_us == pytest.approx(mb_per_s, rel=0.03)
    assert ddr.latency_ns == pytest.approx(latency_ns, abs=10)
    assert [figure["assumed"] for figure in json.loads(output)["ddr"].values()] == [1500, 250]


@pytest.mark.parametrize(
    ("works_below", "verdict"),
    [(85, "highest that works is 83.3 MHz"), (0, "at every rate down to 62.5 MHz")],
)
def test_wrong_results_step_the_clock_down(board, capsys, monkeypatch, works_below, verdict):
    invalidate = CachedBuffer.invalidate

    def flip_a_bit_when_too_fast(buffer):
        invalidate(buffer)
        if board.system.fclk_mhz() > works_below:
            buffer[-1] ^= 1

    monkeypatch.setattr(CachedBuffer, "invalidate", flip_a_bit_when_too_fast)
    monkeypatch.setattr("sw.selftest.report.known_networks", lambda: known_networks()[:1])
    assert main(["selftest", "--runs", "1", "--json"]) == 1
    output, text = capsys.readouterr()
    assert "1 of 1 results are wrong" in text
    assert verdict in text
    assert json.loads(output)["clock_mhz"]["measured"] == (
        pytest.approx(1000 / 12) if works_below else None
    )
    Path("selftest.json").write_text(output)
    with pytest.raises(UserError, match="self-test failed"):
        choose_config(ddr="selftest.json")
