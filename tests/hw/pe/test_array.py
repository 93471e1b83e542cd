import os
from dataclasses import replace

import pytest

from hw.pe.array import Array
from hw.spec import config as spec
from hw.spec.config_file import board_config
from hw.synth import synthesize
from hw.verilog import component_verilog
from sim.benches.support import run_block


def check(config, *, gates):
    array = Array(config)
    skews = [array.skew(row) for row in range(config.array.channels)]
    doubled = config.clocks.array_ratio == 2
    run_block(
        "array", array, config, array_clock=doubled, gates=gates, latency=array.latency, skews=skews
    )


@pytest.mark.parametrize("name", ["tiny", pytest.param("pynq-z2", marks=pytest.mark.slow)])
def test_array(name):
    check(board_config(name), gates=False)


@pytest.mark.slow
def test_synthesised_netlist(pynq_z2):
    board = os.environ.get("FIRELANE_GATES")
    check(board_config(board) if board else replace(pynq_z2, array=spec.Array(8, 1)), gates=True)


def test_narrow_sums_without_winograd(pynq_z2):
    check(replace(pynq_z2, array=spec.Array(8, 1), winograd=()), gates=False)


def test_more_lanes_than_share_a_weight_register(pynq_z2):
    check(replace(pynq_z2, array=spec.Array(8, 5)), gates=False)


@pytest.mark.slow
@pytest.mark.parametrize(("channels", "lanes", "luts"), [(16, 1, 2020), (8, 5, 1900)])
def test_fast_clock_keeps_the_timing_rules(pynq_z2, tmp_path, channels, lanes, luts):
    array = Array(replace(pynq_z2, array=spec.Array(channels, lanes)))
    clocks = {"clk": pynq_z2.clocks.core_mhz, "array_clk": pynq_z2.array_mhz}
    result = synthesize(component_verilog(array, "top", array_clock=True), "top", clocks, tmp_path)
    # In the core, registers drive the weights.
    assert result.violations == ["array_clk at 332.5 MHz: ports may not run above 200 MHz"]
    assert result.resources.lut <= luts
