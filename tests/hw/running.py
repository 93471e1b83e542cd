"""Runs graphs on a simulated core, and compares their outputs with the golden model's."""

import os
from dataclasses import replace

import numpy as np

from hw.spec.errors import UserError
from sim.stimuli.graph_maker import bare_network, random_inputs
from sim.stimuli.random_graphs import random_graph
from sw.network.golden import run_golden


def winograd_for(config, seed):
    """Takes the scheduler's own choice, and each size that the core has, in turn."""
    choices = ["auto", *map(str, config.winograd)]
    return choices[seed % len(choices)]


def check(fpga, graph, config, winograd="auto", codes=None):
    network, codes = bare_network(graph, config, winograd), codes or random_inputs(graph, seed=0)
    result = fpga.load(network).run(codes)
    np.testing.assert_equal(result.codes, run_golden(graph, codes))
    return network.programs[0], result


def check_cramped(fpga, config, *, graphs, mobile=False):
    """Schedules random graphs as if the scratchpad were small, to reach every kind of tiling."""
    refused = 0
    for seed in range(int(os.environ.get("FIRELANE_GRAPHS", graphs))):
        graph = random_graph(seed, most_pixels=20, most_channels=40, mobile=mobile)
        buffers = replace(config.buffers, scratchpad_words=150 << seed % 4)
        try:
            network = bare_network(
                graph, replace(config, buffers=buffers), winograd_for(config, seed)
            )
        except UserError:
            refused += 1
            continue
        programs = (replace(network.programs[0], config=config),)
        codes = random_inputs(graph, seed)
        result = fpga.load(replace(network, config=config, programs=programs)).run(codes)
        np.testing.assert_equal(result.codes, run_golden(graph, codes), err_msg=f"seed {seed}")
    assert refused < seed / 5
