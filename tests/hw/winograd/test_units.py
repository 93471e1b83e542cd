from dataclasses import replace
from itertools import product

import pytest

from hw.winograd.gain import RemoveGain
from hw.winograd.output import OutputTransform
from hw.winograd.tile import InputTransform, WeightTransform
from sim.benches.support import run_block

UNITS = {"input": InputTransform, "weight": WeightTransform}
SIZES = [(2, 4), (2,), (4,)]


@pytest.mark.parametrize(("role", "tiles"), [*product(UNITS, SIZES), ("input", ())])
def test_operand_transform(role, tiles, tiny):
    config = replace(tiny, winograd=tiles)
    run_block("transform", UNITS[role](config), config, role=role)


@pytest.mark.parametrize("tiles", SIZES)
def test_output_transform(tiles, tiny):
    config = replace(tiny, winograd=tiles)
    run_block("output_transform", OutputTransform(config), config)


@pytest.mark.parametrize("tiles", [(), (2,), (2, 4)])
def test_remove_gain(tiny, tiles):
    config = replace(tiny, winograd=tiles)
    block = RemoveGain(config)
    run_block("gain", block, config, latency=block.latency)
