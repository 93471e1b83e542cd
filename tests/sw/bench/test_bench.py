import json
from dataclasses import replace

import pytest
from PIL import Image

from hw.spec.config_file import board_config
from sw import fln
from sw.bench.measure import Workload
from sw.bench.networks import lenet
from sw.bench.suite import SUITE
from sw.cli import main
from sw.compiler import compile_network


@pytest.mark.parametrize(
    ("name", "million_products"),
    [
        ("squeezenet-1.1", 387.7),
        ("resnet-18", 1814),
        ("resnet-50", 4089),
        ("resnet-50-v1", 3858),
        ("mobilenet-v1", 569),
        ("mobilenet-v2", 301),
        ("zynqnet", 529.3),
        ("googlenet", 1583),
        ("yolov8n-320", 1093),
        ("efficientnet-b0", 385.8),
        ("mobilenet-v3", 216.6),
        ("shufflenet-v2", 144.9),
        ("resnet-8", 12.5),
        ("keyword-spotter", 2.657),
    ],
)
def test_networks_have_their_published_sizes(name, million_products):
    assert Workload.of(SUITE[name].graph()).products / 1e6 == pytest.approx(
        million_products, rel=2e-3
    )


def test_bench_reports_a_network_bound_by_its_weights(capsys):
    assert main(["bench", "lenet", "--quick", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["results"]
    assert row["ddr_bytes"] > Workload.of(lenet()).least_bytes
    assert 1 < row["roofline_ratio"] < 2
    assert abs(row["model_error"]) < 0.05
    assert row["host_layers"] == ["prob"]
    # It cannot begin before a descriptor, and then the input, have each come from DDR.
    assert 2 * 42 < row["startup_cycles"] < row["cycles"] / 20
    assert row["board_host_ms"] == pytest.approx(40 * row["host_ms"])
    assert 1000 / row["frames_per_second"] == pytest.approx(
        max(row["latency_ms"], row["board_host_ms"])
    )


def test_bench_uses_measured_ddr_figures_and_says_so(capsys):
    assert main(["bench", "lenet", "--quick", "--ddr", "500,300", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    (row,) = report["results"]
    assert report["ddr"] == {"mb_per_s": 500, "latency_ns": 300, "measured": True}
    assert row["latency_ms"] == pytest.approx(row["ddr_bytes"] / 500e3, rel=0.1)


@pytest.fixture
def simulated(monkeypatch):
    """Replaces the simulator by the cycle model, and lists each network that it is given."""
    networks = []

    def simulate(network, ddr=None):  # noqa: ARG001
        networks.append(network)
        return network.predicted_cycles, 1

    monkeypatch.setattr("sw.cli.bench.simulate", simulate)
    return networks


@pytest.mark.parametrize(
    ("board", "timed"),
    [("pynq-z2", True), ("zedboard", True), ("kv260", False), ("zybo-z7-10", False)],
)
def test_only_the_xc7z020_has_times_for_other_cores(board, timed, simulated, capsys):
    assert main(["bench", "lenet", "--board", board]) == 0
    text = capsys.readouterr().out
    assert ("one clock" in text) == (f"other core is {board}-mobile" in text) == timed
    assert {network.config.board for network in simulated} == {board}


@pytest.mark.parametrize("cores", [("pynq-z2", "pynq-z2-mobile"), ("pynq-z2-mobile", "pynq-z2")])
def test_a_benchmark_is_reported_on_both_cores(cores, simulated, capsys):
    assert main(["bench", "keyword-spotter", "--board", cores[0], "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    (row,), cycles = report["results"], {n.config.name: n.predicted_cycles for n in simulated}
    assert (report["config"], report["other_core"]) == cores
    assert [row["cycles"], row["other_core_cycles"]] == [cycles[name] for name in cores]


@pytest.mark.parametrize(
    ("board", "ms", "source"),
    [("zedboard-mobile", 16.4, "XC7Z020"), ("kv260", 3.44, "DPU"), ("zybo-z7-10", None, None)],
)
@pytest.mark.usefixtures("simulated")
def test_published_figures_are_those_of_the_chip(board, ms, source, monkeypatch, capsys):
    monkeypatch.setitem(SUITE, "mobilenet-v2", replace(SUITE["mobilenet-v2"], graph=lenet))
    arguments = ["bench", "mobilenet-v2", "--quick", "--board", board]
    assert main([*arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["published_ms"] == ms
    assert main(arguments) == 0
    text = capsys.readouterr().out
    assert [each for each in ("XC7Z020", "DPU") if each in text] == [source] * bool(source)


def test_unknown_benchmark_gets_a_suggestion(capsys):
    assert main(["bench", "resnet18"]) == 2
    assert "did you mean 'resnet-18'" in capsys.readouterr().err


def test_profile_accounts_for_the_run_and_draws_it(tmp_path, capsys):
    path, picture = tmp_path / "lenet.fln", tmp_path / "time.png"
    fln.save(compile_network(lenet(), board_config("tiny")), path)
    assert main(["profile", str(path), "-o", str(picture), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert sum(layer["cycles"] for layer in report["layers"]) == pytest.approx(
        report["cycles"], abs=64
    )
    widest = max(report["layers"], key=lambda layer: layer["weight_stall"])
    assert widest["name"].startswith("fc")
    with Image.open(picture) as image:
        assert len(image.getcolors(1 << 20)) > 8
    assert main(["profile", str(path)]) == 0
    assert "weights are random" in capsys.readouterr().out
