import json
import signal
import sys
import time
from dataclasses import asdict, replace

import pytest

from hw.spec.boards import BOARDS, Resources
from hw.spec.config_file import board_config, config_from_dict, load_config
from hw.spec.size import estimate_size, fits
from sw.bench.mobile import keyword_spotter
from sw.cli import main
from sw.compiler import compile_network
from sw.explore.candidates import neighbours, starting_points
from sw.schedule import predict_cycles
from tests.children import started, wait_until

MODEL = """
input: "data" input_shape { dim: 1 dim: 32 dim: 24 dim: 24 }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 64 kernel_size: 3 pad: 1 } }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { kernel_size: 2 stride: 2 } }
"""


@pytest.mark.parametrize("board", ["pynq-z2", "zybo-z7-10", "kv260"])
def test_every_candidate_fits(board):
    shipped = board_config(board)
    found = [*starting_points(shipped), *neighbours(shipped)]
    assert all(fits(estimate_size(config), BOARDS[board].chip.budget) for config in found)
    assert all(config_from_dict(asdict(config)) == config for config in found)
    assert shipped in found


@pytest.mark.parametrize(
    ("board", "counted"),
    [
        ("pynq-z2", Resources(dsp=220, bram36=132, lut=38_828, ff=79_145)),
        ("pynq-z2-mobile", Resources(dsp=220, bram36=128, lut=32_975, ff=60_206)),
        ("pynq-z2-single-clock", Resources(dsp=152, bram36=127, lut=29_204, ff=59_624)),
        ("zybo-z7-10", Resources(dsp=80, bram36=50, lut=11_751, ff=16_750)),
        ("kv260", Resources(dsp=1088, bram36=128, lut=79_644, ff=135_753, uram=55)),
    ],
)
def test_estimate_is_near_what_yosys_counted(board, counted):
    estimate = estimate_size(board_config(board))
    assert replace(estimate, lut=counted.lut, ff=counted.ff) == counted
    assert (estimate.lut, estimate.ff) == pytest.approx((counted.lut, counted.ff), rel=0.02)


def test_the_best_trial_is_written_as_a_configuration(tmp_path, capsys):
    model, output = tmp_path / "net.prototxt", tmp_path / "mine.yaml"
    model.write_text(MODEL)
    assert main(["explore", str(model), "-o", str(output), "--jobs", "2", "--json"]) == 0
    trials = json.loads(capsys.readouterr().out)["trials"]
    assert len(trials) > 5
    assert trials[0]["cycles"] == min(trial["cycles"] for trial in trials)
    best = load_config(output)
    assert best.winograd
    assert vars(best.array) == trials[0]["config"]["array"]


def test_a_compiled_depthwise_network_gets_a_depthwise_engine(tmp_path, capsys):
    compiled, output = tmp_path / "net.fln", tmp_path / "mine.yaml"
    network = compile_network(keyword_spotter(), board_config("pynq-z2"))
    network.save(compiled)
    assert main(["explore", str(compiled), "-o", str(output), "--jobs", "1"]) == 0
    assert "depthwise" in capsys.readouterr().out
    best = load_config(output)
    assert best.array.depthwise_lanes
    cycles = predict_cycles(network.graphs[0], [best, board_config("pynq-z2-mobile")])
    assert cycles[0] <= cycles[1]


def test_sigterm_leaves_no_worker(tmp_path):
    (model := tmp_path / "net.prototxt").write_text(MODEL.replace("dim: 24", "dim: 96"))
    output = tmp_path / "mine.yaml"
    command = [sys.executable, "-m", "sw.cli", "explore", model, "-o", output, "--jobs", "2"]
    with started(command) as (explore, descendants):
        wait_until(lambda: sum("LokyProcess" in each for each in descendants()) == 2)
        time.sleep(0.5)  # joblib starts its manager thread just after the workers.
        explore.send_signal(signal.SIGTERM)
        assert explore.wait() == 128 + signal.SIGTERM, explore.stderr.read()
        wait_until(lambda: not descendants(), seconds=20)
        assert not explore.stderr.read()
    assert not output.exists()
