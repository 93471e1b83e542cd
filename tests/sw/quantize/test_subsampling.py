import numpy as np
import pytest

from hw.spec.config_file import board_config
from sim.stimuli.graph_maker import GraphMaker, random_inputs
from sw.bench.measure import simulate
from sw.bench.sketch import Sketch
from sw.compiler import compile_network
from sw.graph import Names
from sw.network.golden import run_golden
from sw.network.quantized import FusedGlobalAverage, FusedMaxPool
from sw.quantize.noise import signal_to_noise
from sw.quantize.subsampling import subsampled

SAME = {"padding": (1, 1, 1, 1)}


def sizes_after(graph):
    """Checks that no result changes, and returns each layer's rows and columns."""
    smaller, codes = subsampled(graph, Names(graph.tensors)), random_inputs(graph, seed=0)
    np.testing.assert_equal(run_golden(smaller, codes), run_golden(graph, codes))
    assert set(smaller.tensors) == {*graph.inputs, *(layer.output for layer in smaller.layers)}
    return [smaller.tensors[layer.output].shape[1:] for layer in smaller.layers]


@pytest.mark.parametrize("product", [False, True])
@pytest.mark.parametrize(("size", "half"), [((12, 8), (6, 4)), ((13, 9), (7, 5))])
def test_a_stride_moves_back_through_a_residual_block(size, half, product):
    maker = GraphMaker(0, (8, *size))
    trunk = maker.conv(maker.input, 12, (1, 1), zero_point=30)
    branch = maker.conv(maker.conv(maker.conv(trunk, 6, (1, 1)), 6, (3, 3), **SAME), 12, (1, 1))
    joined = maker.element_wise(trunk, branch, product=product, tables="each")
    graph = maker.graph(*(maker.conv(joined, 5, (1, 1), stride=(2, 2)) for _ in range(2)))
    assert sizes_after(graph) == [size, size, *[half] * 6]


def test_readers_of_different_strides_share_the_pixels_that_either_needs():
    maker = GraphMaker(0, (8, 24, 24))
    shared = maker.conv(maker.input, 8, (3, 3), stride=(1, 2), dilation=(2, 1), **SAME)
    graph = maker.graph(*(maker.conv(shared, 5, (1, 1), stride=s) for s in ((4, 3), (6, 3))))
    assert sizes_after(graph) == [(11, 4), (6, 4), (4, 4)]


def test_a_factor_of_one_pixel_is_not_copied():
    maker = GraphMaker(0, (8, 8, 8))
    factor = maker.conv(maker.input, 8, (1, 1), pool=FusedGlobalAverage())
    scaled = maker.element_wise(maker.conv(maker.input, 8, (1, 1)), factor, product=True)
    graph = maker.graph(maker.conv(scaled, 5, (1, 1), stride=(2, 2)))
    assert sizes_after(graph) == [(1, 1), (4, 4), (4, 4), (4, 4)]


@pytest.mark.parametrize(
    ("writer", "kernel", "reader", "is_output"),
    [
        ({}, (1, 1), {"stride": (2, 2)}, True),
        ({}, (1, 1), {"stride": (2, 2), "padding": (1, 1, 0, 0)}, False),
        ({}, (1, 1), {"stride": (2, 2), "padding": (-1, -1, 0, 0)}, False),
        ({}, (2, 2), {"stride": (2, 2)}, False),
        ({}, (1, 1), {"stride": (1, 2)}, False),
        ({"stride": (32, 1)}, (1, 1), {"stride": (2, 2)}, False),
        ({"pool": FusedMaxPool((2, 2), (2, 2), (0, 0))}, (1, 1), {"stride": (2, 2)}, False),
    ],
)
def test_other_tensors_keep_every_pixel(writer, kernel, reader, is_output):
    maker = GraphMaker(0, (8, 128, 8))
    first = maker.conv(maker.input, 8, (1, 1), **writer)
    graph = maker.graph(maker.conv(first, 5, kernel, **reader), *[first] * is_output)
    assert sizes_after(graph)[0] == graph.tensors[first].shape[1:]


def test_a_compiled_network_runs_and_is_compared_by_its_whole_tensors():
    net = Sketch((8, 10, 10))
    trunk = net.conv(net.input, 8, name="trunk")
    joined = net.add(trunk, net.conv(trunk, 8, 3, name="branch"))
    graph = net.finish(net.conv(joined, 8, 1, 2, name="last"), softmax=False)
    network = compile_network(graph, board_config("tiny"))
    names = [entry.name for entry in network.programs[0].layers]
    assert names == ["trunk", "branch", "trunk/relu/subsampled", joined, "last"]
    assert simulate(network)[0] == pytest.approx(network.predicted_cycles, rel=0.1)
    batch = {"data": np.random.default_rng(0).normal(size=(1, 8, 10, 10)).astype(np.float32)}
    compared = [each.tensor for each in signal_to_noise(graph, network, [batch])]
    assert compared == ["trunk/relu", "last/relu"]
