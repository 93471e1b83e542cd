import os
from dataclasses import replace

import pytest

from hw.pe.array import Array
from hw.spec import config as spec
from hw.spec.config_file import board_config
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


@pytest.mark.parametrize("lanes", [1, 5])
def test_array_at_twice_the_clock(pynq_z2, lanes):
    check(replace(pynq_z2, array=spec.Array(8, lanes)), gates=False)
