"""Schedules that random graphs are too small to need, on the generated core."""

import pytest

from hw.spec.config_file import board_config
from sw import Accelerator
from tests.hw.test_core import check
from tests.sw.schedule.test_overlap import detector, excitation


@pytest.mark.parametrize("name", ["tiny", "tiny-mobile"])
def test_side_outputs_in_many_tiles(name):
    graphs = excitation((24, 45, 41)), excitation((40, 18, 19)), detector((16, 31, 29))
    with Accelerator.open("rtl", stall_seed=0) as fpga:
        for graph in graphs:
            check(fpga, graph, board_config(name))
