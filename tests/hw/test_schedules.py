"""Fused, tiled and sliced schedules on the generated core, which small graphs seldom need."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from hw.spec.config_file import board_config
from sim.stimuli.graph_maker import GraphMaker, bare_network, random_inputs
from sw import Accelerator
from sw.network.golden import run_golden
from sw.network.quantized import FusedGlobalAverage, FusedMaxPool
from sw.schedule.search import tiler
from sw.schedule.search.balance import balanced
from sw.schedule.tuning import Tuner
from tests.sw.schedule.test_overlap import SAME, detector, excitation


def shortcut(shape):
    """A side output whose first reader needs a halo of it."""
    maker, channels = GraphMaker(0, shape), shape[0]
    first = maker.conv(maker.input, channels, (1, 1))
    return maker.graph(first, maker.conv(first, channels, (3, 3), **SAME))


def skipped_pixels(shape):
    """An output whose only reader skips some of its pixels."""
    maker = GraphMaker(0, shape)
    first = maker.conv(maker.input, 8, (1, 1))
    return maker.graph(first, maker.conv(first, 8, (1, 1), stride=(3, 3)))


def poolings(shape):
    """Independent layers that each keep something in the array's engine between descriptors."""
    maker, pool = GraphMaker(0, shape), FusedMaxPool((3, 3), (2, 2), (0, 0))
    trunk = maker.conv(maker.input, shape[0], (3, 3), groups=shape[0], **SAME)
    pools = FusedGlobalAverage(), FusedGlobalAverage(), pool, pool
    return maker.graph(*(maker.conv(trunk, 12, (1, 1), pool=each) for each in pools))


@pytest.fixture
def any_schedule(monkeypatch):
    """Makes the scheduler fuse all that it can, and then take any tiling and any slices."""
    rng, estimate = np.random.default_rng(0), tiler.estimate_cycles

    def favouring_fusion(rate, work, *arguments, **keywords):
        cycles, slices = estimate(rate, work, *arguments, **keywords)
        return cycles >> work.operations, slices

    def at_random(_, segment):
        tilings = list(islice(segment.alternatives(), 30))
        tiling = tilings[rng.integers(len(tilings))]
        rows = int(rng.integers(5)) if tiling.most_slices > 1 else 0
        tiling = replace(tiling, slice_rows=rows or None, slices_all=True)
        return replace(segment, tiling=balanced(tiling) or tiling)

    monkeypatch.setattr(tiler, "estimate_cycles", favouring_fusion)
    monkeypatch.setattr(tiler.Tiler, "least_cycles", lambda *_: 0)
    monkeypatch.setattr(Tuner, "tune", at_random)


@pytest.mark.usefixtures("any_schedule")
@pytest.mark.parametrize("name", ["tiny", "tiny-mobile"])
def test_any_schedule_gives_the_same_result(name):
    config, rng = board_config(name), np.random.default_rng(0)
    with Accelerator.open("rtl", stall_seed=0) as fpga:
        for make in [excitation, detector, shortcut, skipped_pixels, poolings] * 4:
            graph = make(tuple(rng.integers((5, 6, 6), (25, 20, 20)).tolist()))
            # A table for a smaller scratchpad runs as it is on the core that is already built.
            buffers = replace(config.buffers, scratchpad_words=int(rng.integers(150, 700)))
            network = bare_network(graph, replace(config, buffers=buffers))
            programs = tuple(replace(each, config=config) for each in network.programs)
            codes = random_inputs(graph, seed=0)
            result = fpga.load(replace(network, config=config, programs=programs)).run(codes)
            np.testing.assert_equal(result.codes, run_golden(graph, codes))
