"""Ceilings on the headline networks' predicted cycles, so that a slower schedule fails."""

import pytest

from hw.spec.config_file import board_config
from sw.bench.suite import SUITE
from sw.compiler import quantize_model
from sw.schedule import predict_cycles

#: What the cycle model gives on each core, and about 1% more. Lower a ceiling when it improves.
CEILINGS = {
    "squeezenet-1.1": {"pynq-z2": 397_000, "zybo-z7-10": 3_222_000},
    "resnet-18": {"pynq-z2": 1_903_000},
    "resnet-50": {"pynq-z2": 5_904_000, "kv260": 1_446_000},
    "resnet-50-v1": {"pynq-z2": 5_151_000, "kv260": 1_307_000},
    "mobilenet-v1": {"pynq-z2": 1_205_000, "pynq-z2-mobile": 990_000, "kv260": 257_000},
    "mobilenet-v2": {"pynq-z2": 991_000, "pynq-z2-mobile": 753_000, "kv260": 286_000},
    "efficientnet-b0": {"pynq-z2-mobile": 1_355_000},
    "yolov5n-320": {"pynq-z2": 900_000, "pynq-z2-mobile": 898_000},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CEILINGS)
def test_a_headline_network_is_no_slower(name):
    ceilings = CEILINGS[name]
    (graph,) = quantize_model(SUITE[name].graph()).graphs
    cycles = dict(zip(ceilings, predict_cycles(graph, map(board_config, ceilings)), strict=True))
    assert not {core: each for core, each in cycles.items() if each > ceilings[core]}
