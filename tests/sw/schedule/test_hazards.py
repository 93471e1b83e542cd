"""A missing dependency shows on the RTL only if its race is lost, so these read the table."""

from dataclasses import replace

import pytest

from hw.spec.config_file import board_config
from hw.spec.descriptors import WAIT_FIELDS, decode_table
from sim.stimuli.graph_maker import GraphMaker
from sim.stimuli.random_graphs import random_graph
from sw.schedule import schedule
from tests.sw.schedule.hazards import memories, races

TINY = board_config("tiny")
CRAMPED = replace(TINY, buffers=replace(TINY.buffers, scratchpad_words=900))
MOBILE = board_config("pynq-z2-mobile")
CRAMPED_MOBILE = replace(
    MOBILE,
    buffers=replace(
        MOBILE.buffers, scratchpad_words=900, bias_words=128, depthwise_steps=64, table_blocks=2
    ),
)


def chain(shape, winograd, config=CRAMPED):
    """Its tensors go through DDR, and each layer has its own padding and activation tables."""
    maker = GraphMaker(0, shape)
    top = maker.input
    for index in range(6):
        top = maker.conv(
            top, 24, (3, 3), padding=(1,) * 4, zero_point=100 + index,
            tables=(None, "shared", "each")[index % 3],
        )  # fmt: skip
    for index in range(18 if config.array.depthwise_lanes else 0):
        tables = ("shared", "each")[index % 2]
        top = maker.conv(top, 24, (3, 3), padding=(1,) * 4, groups=24, tables=tables)
        top = maker.conv(top, 24, (3, 3), padding=(1,) * 4)
    top = maker.conv(maker.conv(top, 600, (1, 1), stride=(8, 8)), 40, (3, 3), padding=(1,) * 4)
    return schedule(maker.graph(top), config, winograd)


def races_in(program, **changes):
    descriptors = [replace(each, **changes) for each in decode_table(program.table)]
    return races(descriptors, program.config, program.data_bytes)


@pytest.mark.parametrize("winograd", ["off", "2", "4"])
@pytest.mark.parametrize("shape", [(8, 30, 41), (20, 23, 9)])
def test_a_chain_through_ddr_has_no_race(shape, winograd):
    assert not races_in(chain(shape, winograd))


@pytest.mark.parametrize(
    "config",
    [TINY, CRAMPED, MOBILE, CRAMPED_MOBILE],
    ids=["tiny", "cramped", "mobile", "cramped-mobile"],
)
def test_random_graphs_have_no_race(config):
    for seed in range(40):
        graph = random_graph(seed, most_pixels=20, most_channels=30)
        assert not races_in(schedule(graph, config, "off")), f"seed {seed}"


@pytest.mark.parametrize(("config", "winograd"), [(CRAMPED, "2"), (CRAMPED_MOBILE, "off")])
def test_without_dependencies_every_memory_has_races(config, winograd):
    program = chain((20, 23, 19), winograd, config)
    assert not races_in(program)
    found = races_in(program, **dict.fromkeys(WAIT_FIELDS.values(), 0))
    for conflict in ("read after write", "write after read"):
        assert {memory for memory, kind in found if kind == conflict} == set(memories(config, 0))
