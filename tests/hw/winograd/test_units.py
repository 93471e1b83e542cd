from dataclasses import replace
from itertools import product

import pytest

from hw.winograd.gain import RemoveGain
from hw.winograd.tile import InputTransform, OutputTransform, WeightTransform
from sim.benches.support import run_block

UNITS = {"input": InputTransform, "weight": WeightTransform, "output": OutputTransform}


@pytest.mark.parametrize("role", UNITS)
def test_transform_of_both_sizes(role, tiny):
    run_block("transform", UNITS[role](tiny), tiny, role=role)


@pytest.mark.parametrize(("role", "tiles"), [*product(UNITS, [(2,), (4,)]), ("input", ())])
def test_transform_of_fewer_sizes(role, tiles, tiny):
    config = replace(tiny, winograd=tiles)
    run_block("transform", UNITS[role](config), config, role=role)


@pytest.mark.parametrize("tiles", [(), (2,), (2, 4)])
def test_remove_gain(tiny, tiles):
    config = replace(tiny, winograd=tiles)
    block = RemoveGain(config)
    run_block("gain", block, config, latency=block.latency)
