import pytest

from hw.pe.pool import MaxPool
from hw.pe.rescale import Rescale
from hw.pe.results import Results
from hw.pe.table import ActivationTable
from hw.spec.config_file import board_config
from sim.benches.support import run_block


@pytest.mark.parametrize("style", ["distributed", "block"])
def test_max_pool(tiny, style):
    run_block("pool", MaxPool(tiny, depth=4, style=style), tiny)


@pytest.mark.parametrize("width", [1, 2])
def test_results(tiny, width):
    run_block("results", Results(tiny, width=width), tiny, width=width)


@pytest.mark.parametrize("name", ["tiny", "tiny-mobile"])
def test_activation_table(name):
    config = board_config(name)
    run_block("table", ActivationTable(config), config)


@pytest.mark.parametrize(
    ("name", "plain"), [("tiny", False), ("tiny-mobile", False), ("tiny-mobile", True)]
)
def test_rescale(name, plain):
    config = board_config(name)
    block, shared = Rescale(config, plain=plain), config.channels_per_rescaler > 1
    run_block("rescale", block, config, array_clock=shared, plain=plain, latency=block.latency)
