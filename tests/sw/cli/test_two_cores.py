"""The core with a depthwise engine as a user meets it, and the choice between two cores."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hw.spec.descriptors import Kind, decode_table
from hw.spec.registers import FAULT_ENGINE_SHIFT, Status
from sw import fln
from sw.driver.faults import RunFaultError
from sw.driver.traffic import ddr_traffic
from sw.frame.linking import frame_programs

SEPARABLE = """
layers:
  - {type: input, name: image, shape: [3, 32, 32]}
  - {type: conv, name: stem, channels: 96, kernel: 1}
  - {type: conv, name: first, channels: 96, kernel: 3, padding: 1, groups: 96}
  - {type: conv, name: middle, channels: 96, kernel: 1}
  - {type: conv, name: second, channels: 96, kernel: 3, padding: 1, stride: 2, groups: 96}
  - {type: conv, name: head, channels: 8, kernel: 1}
"""
DENSE = re.sub(", groups: 96|, stride: 2", "", SEPARABLE)
COMPILE = "compile net.yaml --random-weights 0 -o net.fln"


@pytest.mark.parametrize(
    ("model", "board", "faster"),
    [
        (SEPARABLE, "pynq-z2", "pynq-z2-mobile"),
        (SEPARABLE, "zedboard", "zedboard-mobile"),
        (DENSE, "pynq-z2-mobile", "pynq-z2"),
    ],
    ids=["separable", "another board", "dense"],
)
def test_compile_says_what_to_type_for_the_faster_core(firelane, model, board, faster):
    Path("net.yaml").write_text(model)
    text, slow = firelane(f"{COMPILE} --board {board}"), fln.load("net.fln").predicted_cycles
    assert f"give --board {faster} to" in text
    assert text.count("on the accelerator (") == 1
    assert "would be faster" not in firelane(f"{COMPILE} --board {faster}")
    fast = fln.load("net.fln").predicted_cycles
    assert f"would be faster: {fast:,} cycles" in text
    assert fast < 0.9 * slow


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DENSE, "--board pynq-z2"),
        (SEPARABLE, "--board pynq-z2-mobile"),
        (SEPARABLE, "--board tiny"),
        (DENSE, "--board pynq-z2-mobile --winograd off"),
    ],
    ids=["dense", "separable", "no other core", "fixed algorithm"],
)
def test_nothing_is_predicted_for_a_core_that_cannot_win(firelane, monkeypatch, model, options):
    monkeypatch.setattr("sw.explore.other_core.predict_cycles", lambda *_: pytest.fail("predicted"))
    Path("net.yaml").write_text(model)
    assert "would be faster" not in firelane(f"{COMPILE} {options}")


@pytest.fixture
def network(firelane):
    Path("net.yaml").write_text(SEPARABLE.replace("96", "24").replace("32", "16"))
    assert "2 depthwise, 3 direct layers" in firelane(
        f"{COMPILE} --board tiny-mobile --frame 50x37"
    )
    return fln.load("net.fln")


@pytest.mark.usefixtures("network")
def test_views_say_which_engine_runs_each_layer(firelane):
    engines = ["array", "depthwise", "array", "depthwise", "array"]
    assert [layer["engine"] for layer in firelane("inspect net.fln --json")["layers"]] == engines
    assert re.search(r"first .* depthwise +direct", firelane("inspect net.fln"))
    firelane("graph net.fln -o net.dot")
    assert Path("net.dot").read_text().count("depthwise") == 2

    profile = firelane("profile net.fln -o time.svg --json")
    assert [layer["engine"] for layer in profile["layers"][1:]] == engines
    counted = sum(layer["cycles"] for layer in profile["layers"])
    assert counted == pytest.approx(profile["cycles"], abs=100)
    assert "depthwise" in Path("time.svg").read_text()
    assert re.search(r"second +depthwise +\d", firelane("profile net.fln"))


def test_a_scaled_frame_gives_the_golden_result_and_the_counted_traffic(firelane, network):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)).save("a.png")
    golden, rtl = (
        firelane(f"run net.fln a.png --backend {b} --output {b}.npz --json")
        for b in ("golden", "rtl")
    )
    with np.load("golden.npz") as expected, np.load("rtl.npz") as found:
        np.testing.assert_equal(dict(found), dict(expected))
    assert golden["host_layers"] == []
    assert rtl["ddr_bytes"] == sum(map(ddr_traffic, frame_programs(network)))


def test_a_fault_names_a_depthwise_descriptor(network):
    (program,) = network.programs
    kinds = [each.kind for each in decode_table(program.table)]
    second = kinds.index(Kind.DEPTHWISE, kinds.index(Kind.DEPTHWISE) + 1)
    error = RunFaultError(program, Status.STALLED, Kind.DEPTHWISE << FAULT_ENGINE_SHIFT | 1)
    assert f"running depthwise descriptor {second} of" in str(error)
