"""The generated core, driven through its AXI ports, against the golden model."""

from dataclasses import replace

import numpy as np
import pytest

from hw.spec.arithmetic import RESCALE_INPUT_BITS, WEIGHT_LIMIT
from hw.spec.config import Array, Clocks, Ports
from hw.spec.config_file import board_config
from hw.spec.descriptors import decode_table
from sim.stimuli.graph_maker import GraphMaker, bare_network, random_inputs
from sim.stimuli.random_graphs import random_graph
from sw import Accelerator
from sw.bench.measure import random_codes
from sw.bench.networks import squeezenet
from sw.compiler import compile_network
from sw.network.golden import run_golden
from sw.network.quantized import FusedGlobalAverage, FusedMaxPool
from tests.hw.running import check, check_cramped, winograd_for

SMALL = {"most_pixels": 12, "most_channels": 20}
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("backend", "name", "stall_seed", "seeds", "size"),
    [
        ("rtl", "tiny", None, range(120), {}),
        ("rtl", "tiny", 1, range(150, 200), {"most_pixels": 50, "most_channels": 24}),
        pytest.param("rtl", "pynq-z2", 2, range(200, 260), {"most_channels": 100}, marks=slow),
        pytest.param("cocotb", "tiny", 3, range(260, 285), SMALL, marks=slow),
    ],
)
def test_random_graphs_one_after_another(backend, name, stall_seed, seeds, size):
    config = board_config(name)
    with Accelerator.open(backend, stall_seed=stall_seed) as fpga:
        for seed in seeds:
            check(fpga, random_graph(seed, **size), config, winograd_for(config, seed))


@slow
def test_a_core_with_one_of_everything(rtl, tiny):
    """Its one bank is of two pieces, and its words and beats are twice those of `tiny`."""
    config = replace(
        tiny, array=Array(16, 1, read_ports=1, depthwise_lanes=1), winograd=(),
        buffers=replace(tiny.buffers, scratchpad_words=5000, table_blocks=2),
        ports=Ports(128, 4, 3), clocks=Clocks(100, 2),
    )  # fmt: skip
    for seed in range(40):
        check(rtl, random_graph(seed, mobile=seed % 2), config)


def test_a_core_with_four_read_ports(rtl, tiny):
    """It has five lanes and five banks, and both Winograd and a depthwise engine, on one clock."""
    config = replace(
        tiny, array=Array(8, 5, read_ports=4, depthwise_lanes=2), winograd=(2,),
        buffers=replace(tiny.buffers, table_blocks=8, depthwise_steps=256),
    )  # fmt: skip
    for seed in range(60):
        check(rtl, random_graph(seed, mobile=seed % 3 == 0), config, winograd_for(config, seed))


@pytest.mark.parametrize("winograd", ["2", "4"])
@pytest.mark.parametrize(
    ("inputs", "kernel", "settings"),
    [
        (3, (7, 7), {"stride": (2, 2), "padding": (3,) * 4}),
        (3, (11, 11), {"stride": (4, 4), "padding": (2,) * 4}),
        (12, (5, 5), {"padding": (2,) * 4}),
        (12, (5, 5), {"padding": (2,) * 4, "stride": (2, 2), "groups": 12}),
        (12, (9, 4), {}),
    ],
)
def test_large_kernels_run_as_several_winograd_taps(rtl, tiny, winograd, inputs, kernel, settings):
    maker = GraphMaker(0, (inputs, 30, 27))
    graph = maker.graph(maker.conv(maker.input, 12, kernel, **settings))
    assert check(rtl, graph, tiny, winograd)[0].layers[0].algorithm == f"winograd{winograd}"


@slow
def test_f4_keeps_the_array_busy_with_chunks_of_one_block(rtl, pynq_z2):
    """Its rows have 7 items, so the last column is cut off to keep bundles within a row."""
    maker = GraphMaker(0, (128, 28, 28))
    weights = maker.rng.integers(-60, 60, (128, 128, 3, 3), dtype=np.int8)
    wide = maker.conv(maker.input, 128, (1, 1))
    spatial = maker.conv(wide, 128, (3, 3), weights=weights, padding=(1,) * 4)
    program, _ = check(rtl, maker.graph(maker.conv(spatial, 16, (1, 1))), pynq_z2)
    convs = [each for each in decode_table(program.table) if getattr(each, "bundles", 0)]
    shapes = {(each.output_blocks, each.columns) for each in convs if each.algorithm}
    assert shapes == {(1, 6), (1, 1)}
    assert program.layers[1].predicted_cycles < 1.1 * 17 * 8 * 8 * 36


@pytest.mark.parametrize("winograd", ["off", "4"])
@pytest.mark.parametrize("pool", [((3, 3), (2, 2), (1, 1)), ((2, 2), (1, 1), (0, 0))])
def test_pooling_resumes_across_bands_and_other_layers(rtl, tiny, winograd, pool):
    maker = GraphMaker(0, (8, 200, 24))
    pooled = maker.conv(maker.input, 8, (3, 3), pool=FusedMaxPool(*pool))
    program, _ = check(rtl, maker.graph(maker.conv(pooled, 8, (1, 1))), tiny, winograd)
    assert any(getattr(each, "pool_y_resume", 0) for each in decode_table(program.table))


@pytest.mark.parametrize("winograd", ["off", "2", "4"])
def test_largest_sums_that_winograd_takes(rtl, tiny, winograd):
    channels = (1 << RESCALE_INPUT_BITS - 1) // (9 * WEIGHT_LIMIT * 128) - 8
    maker = GraphMaker(0, (channels, 7, 7))
    maker.tensors[maker.input].zero_point[:] = 128
    # Each filter has its own signs, and each image is the worst case for one of them.
    signs = maker.rng.choice([-1, 1], (8, 1, 3, 3))
    signs[:2] = np.reshape([1, -1], (2, 1, 1, 1))
    weights = np.repeat(signs * WEIGHT_LIMIT, channels, axis=1).astype(np.int8)
    graph = maker.graph(maker.conv(maker.input, 8, (3, 3), weights=weights, padding=(1,) * 4))
    graph.layers[0].multiplier[:], graph.layers[0].shift[:] = 1 << 14, 15
    images = np.tile(signs > 0, (1, channels, 3, 3))[:, :, :7, :7].transpose(0, 2, 3, 1)

    program, result = check(rtl, graph, tiny, winograd, {maker.input: images * np.uint8(255)})
    assert program.layers[0].algorithm == ("direct" if winograd == "off" else f"winograd{winograd}")
    assert np.ptp(result.codes[graph.outputs[0]]) > 200


def test_sums_too_large_for_winograd_run_direct(rtl, tiny):
    maker = GraphMaker(0, (120, 4, 4))
    weights = np.full((8, 120, 3, 3), WEIGHT_LIMIT, np.int8)
    graph = maker.graph(maker.conv(maker.input, 8, (3, 3), weights=weights))
    bright = {maker.input: np.full((1, 4, 4, 120), 255, np.uint8)}
    assert check(rtl, graph, tiny, "4", bright)[0].layers[0].algorithm == "direct"


@pytest.mark.parametrize(
    ("shape", "channels", "kernel", "settings"),
    [
        ((3, 9, 3000), 8, (3, 3), {"padding": (1,) * 4}),
        ((8, 3000, 2), 8, (3, 3), {"padding": (1,) * 4}),
        ((3, 70, 70), 10, (11, 11), {"stride": (4, 4), "padding": (2,) * 4}),
        ((3, 64, 64), 9, (16, 16), {"stride": (16, 16)}),
        ((40, 13, 13), 20, (11, 11), {"padding": (5,) * 4}),
        ((5, 40, 40), 12, (40, 40), {"bits": 16}),
        ((3000, 1, 1), 30, (1, 1), {}),
        ((8, 12, 400), 40, (3, 3), {"pool": FusedMaxPool((3, 3), (2, 2), (1, 1))}),
        ((8, 40, 150), 8, (1, 1), {"pool": FusedMaxPool((3, 3), (2, 2), (1, 1))}),
        ((8, 200, 4), 140, (1, 1), {"pool": FusedMaxPool((3, 3), (2, 2), (1, 1))}),
        ((3, 300, 40), 8, (1, 3), {"stride": (3, 1)}),
        ((8, 300, 40), 8, (1, 1), {"stride": (3, 1), "padding": (1, 0, 1, 0)}),
        ((16, 60, 60), 150, (1, 1), {"pool": FusedGlobalAverage(), "bits": 16}),
        ((1200, 6, 9), 16, (1, 1), {"pool": FusedGlobalAverage()}),
    ],
)
def test_layers_larger_than_every_buffer(rtl, tiny, shape, channels, kernel, settings):
    maker = GraphMaker(0, shape)
    check(rtl, maker.graph(maker.conv(maker.input, channels, kernel, **settings)), tiny)


def test_a_block_of_filters_without_any_weight(rtl, tiny):
    maker = GraphMaker(0, (40, 30, 30))
    weights = maker.rng.integers(-9, 9, (200, 40, 1, 1), np.int8)
    weights[:136] = 0
    check(rtl, maker.graph(maker.conv(maker.input, 200, (1, 1), weights=weights)), tiny)


def test_an_operand_outlives_its_sum(rtl, tiny):
    maker = GraphMaker(0, (16, 12, 12))
    kept = top = maker.conv(maker.input, 16, (1, 1))
    for _ in range(6):
        top = maker.element_wise(kept, maker.conv(top, 16, (3, 3), padding=(1,) * 4))
    check(rtl, maker.graph(top), tiny)


@slow
@pytest.mark.parametrize(("backend", "stall_seed"), [("rtl", None), ("cocotb", 4)])
def test_a_whole_squeezenet(pynq_z2, backend, stall_seed):
    network = compile_network(squeezenet(), pynq_z2)
    codes = random_codes(network)
    with Accelerator.open(backend, stall_seed=stall_seed) as fpga:
        result = fpga.load(network).run(codes)
    np.testing.assert_equal(result.codes, network.execute(codes))
    assert len(np.unique(result.codes[network.graphs[0].outputs[0]])) > 500
    assert {layer.algorithm for layer in network.programs[0].layers} > {"direct", "winograd4"}
    assert stall_seed or network.predicted_cycles == pytest.approx(result.cycles[0], rel=0.05)


def test_random_graphs_cut_into_many_tiles(rtl, tiny):
    check_cramped(rtl, tiny, graphs=80)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("size", "kernel", "settings"),
    [
        ((1, 1), (3, 3), {"padding": (1,) * 4}),
        ((5, 7), (3, 3), {"padding": (9, 0, 8, 2)}),
        ((9, 6), (1, 1), {"padding": (4, 1, 5, 1), "stride": (3, 1)}),
        ((12, 9), (3, 5), {"padding": (-2, 2, 3, -1), "dilation": (2, 1)}),
        ((20, 300), (5, 3), {"padding": (30, 1, 30, 1), "stride": (2, 1)}),
    ],
)
def test_an_image_is_padded_with_each_channels_zero_point(
    rtl, tiny, channels, size, kernel, settings
):
    maker = GraphMaker(0, (channels, *size))
    check(rtl, maker.graph(maker.conv(maker.input, 8, kernel, **settings)), tiny)


@slow
def test_the_cycle_model_holds_with_a_table_for_each_channel(pynq_z2):
    maker = GraphMaker(0, (48, 7, 7))
    expanded = maker.conv(maker.input, 288, (1, 1), tables="each")
    graph = maker.graph(
        maker.conv(expanded, 288, (3, 3), groups=288, padding=(1,) * 4, tables="each")
    )
    network, codes = bare_network(graph, pynq_z2), random_inputs(graph, 0)
    with Accelerator.open("rtl") as fpga:
        result = fpga.load(network).run(codes)
    np.testing.assert_equal(result.codes, run_golden(graph, codes))
    assert network.predicted_cycles == pytest.approx(result.cycles[0], rel=0.05)
