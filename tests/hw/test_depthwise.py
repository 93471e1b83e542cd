"""A core with the depthwise engine, driven through its AXI ports, against the golden model."""

import numpy as np
import pytest

from hw.lib.reset import FLUSH_CYCLES
from hw.spec.arithmetic import CODE_OFFSET, RESCALE_INPUT_BITS, WEIGHT_LIMIT
from hw.spec.depthwise import HISTORY_STEPS, ROW_TAPS
from hw.spec.descriptors import Kind, decode_table
from hw.spec.registers import Counter
from sim.stimuli.graph_maker import GraphMaker, bare_network, random_inputs
from sim.stimuli.random_graphs import random_graph
from sw import Accelerator
from sw.network.quantized import FusedGlobalAverage, FusedMaxPool
from tests.hw.running import check, check_cramped

ENGINE, ARRAY = {Kind.DEPTHWISE}, {Kind.CONV}


@pytest.fixture
def unshared_layers(monkeypatch):
    """The scheduler would give some of a lone layer's blocks to the idle array."""
    monkeypatch.setattr("sw.schedule.tuning.balanced", lambda _: None)


def engines(program, layer=None):
    """The engines that compute one layer, or any."""
    table = decode_table(program.table)
    return {each.kind for each in table if layer in (None, each.layer)} & (ENGINE | ARRAY)


def depthwise(shape, kernel, **settings):
    maker = GraphMaker(0, shape)
    return maker.graph(maker.conv(maker.input, shape[0], kernel, groups=shape[0], **settings))


@pytest.mark.parametrize(
    ("stall_seed", "seeds", "size"),
    [(None, range(50), {}), (1, range(50, 70), {"most_pixels": 40, "most_channels": 24})],
)
def test_random_graphs_one_after_another(tiny_mobile, stall_seed, seeds, size):
    with Accelerator.open("rtl", stall_seed=stall_seed) as fpga:
        graphs = (random_graph(seed, mobile=True, **size) for seed in seeds)
        used = [engines(check(fpga, graph, tiny_mobile)[0]) for graph in graphs]
    assert used.count(ENGINE | ARRAY) > len(seeds) / 2


def test_random_graphs_cut_into_many_tiles(rtl, tiny_mobile):
    check_cramped(rtl, tiny_mobile, graphs=30, mobile=True)


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("kernel", range(1, 10))
@pytest.mark.usefixtures("unshared_layers")
def test_square_kernels(rtl, tiny_mobile, kernel, stride):
    graph = depthwise(
        (20, 10, 13), (kernel, kernel), stride=(stride, stride), padding=(kernel // 2,) * 4
    )
    assert engines(check(rtl, graph, tiny_mobile)[0]) == ENGINE


@pytest.mark.parametrize("kernel", [(1, 1), (2, 2), (3, 3)])
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 1), (7, 1), (5, 2), (4, 3), (1, 4), (3, 5)])
@pytest.mark.usefixtures("unshared_layers")
def test_rows_shorter_than_a_few_bundles(rtl, tiny_mobile, size, kernel):
    graph = depthwise((9, *size), kernel, padding=(1,) * 4)
    assert engines(check(rtl, graph, tiny_mobile)[0]) == ENGINE


@pytest.mark.parametrize(
    ("shape", "kernel", "settings"),
    [
        ((12, 14, 17), (3, 3), {"dilation": (2, 2), "padding": (2,) * 4}),
        ((12, 14, 17), (3, 3), {"dilation": (3, 3), "padding": (3,) * 4}),
        ((12, 14, 17), (3, 5), {"dilation": (2, 2), "stride": (2, 2), "padding": (4,) * 4}),
        ((12, 14, 17), (2, 4), {"dilation": (1, 2), "stride": (1, 3)}),
        ((8, 3, 150), (1, 3), {"dilation": (1, 63), "padding": (0, 63, 0, 63)}),
        ((8, 3, 300), (2, 7), {"stride": (1, 63), "padding": (0, 3, 0, 3)}),
        ((8, 6, 6), (3, 3), {"padding": (7, 255, 0, 9)}),
        ((8, 9, 9), (3, 3), {"padding": (-2, -3, -1, -1)}),
        ((8, 40, 9), (1, 3), {"stride": (3, 1)}),
        ((8, 2, 2500), (1, 3), {"padding": (0, 1, 0, 1)}),
        ((8, 2500, 1), (3, 3), {"padding": (1,) * 4}),
        ((700, 3, 4), (3, 3), {"padding": (1,) * 4, "leaky": True}),
        ((300, 3, 4), (1, 1), {"relu": True, "zero_point": 9}),
        ((30, 5, 6), (3, 3), {"tables": "shared"}),
        ((100, 5, 6), (3, 3), {"tables": "each"}),
    ],
)
@pytest.mark.usefixtures("unshared_layers")
def test_unusual_layers(rtl, tiny_mobile, shape, kernel, settings):
    assert engines(check(rtl, depthwise(shape, kernel, **settings), tiny_mobile)[0]) == ENGINE


@pytest.mark.parametrize("product", [False, True])
@pytest.mark.parametrize("broadcast", [False, True])
@pytest.mark.parametrize(
    ("shape", "tables"), [((8, 1, 2), None), ((20, 9, 11), "shared"), ((150, 2, 5), "each")]
)
@pytest.mark.usefixtures("unshared_layers")
def test_sums_and_products(rtl, tiny_mobile, shape, tables, broadcast, product):
    maker = GraphMaker(0, shape)
    pool = FusedGlobalAverage() if broadcast else None
    second = maker.conv(maker.input, shape[0], (1, 1), groups=shape[0], pool=pool, zero_point=77)
    graph = maker.graph(maker.element_wise(maker.input, second, product=product, tables=tables))
    assert engines(check(rtl, graph, tiny_mobile)[0], layer=1) == ENGINE


@pytest.mark.usefixtures("unshared_layers")
def test_both_engines_go_round_their_slots_of_tables(rtl, tiny_mobile):
    maker = GraphMaker(0, (16, 30, 31))
    top = maker.input
    for tables in ("shared", "each", "each"):
        top = maker.conv(top, 16, (1, 1), tables=tables)
        top = maker.conv(top, 16, (3, 3), groups=16, padding=(1,) * 4, tables=tables)
    program, _ = check(rtl, maker.graph(top), tiny_mobile)
    wrapping = {
        each.kind
        for each in decode_table(program.table)
        if getattr(each, "channel_tables", 0)
        and each.table_address + each.output_blocks > tiny_mobile.buffers.table_blocks
    }
    assert wrapping == ENGINE | ARRAY


@pytest.mark.parametrize(("excess", "expected"), [(0, ENGINE), (1, ARRAY)])
@pytest.mark.usefixtures("unshared_layers")
def test_largest_sums(rtl, tiny_mobile, excess, expected):
    """The kernel has the most steps that the engine takes, and the bias all that is then left."""
    kernel = HISTORY_STEPS // 4, 4 * ROW_TAPS
    signs = np.resize([1, -1], 8)
    weights = np.tile(signs[:, None, None, None] * WEIGHT_LIMIT, (1, 1, *kernel)).astype(np.int8)
    graph = depthwise((8, kernel[0], kernel[1] + 1), kernel, weights=weights)
    (layer,), (source,) = graph.layers, graph.inputs
    graph.tensors[source].zero_point[:] = CODE_OFFSET
    room = (1 << RESCALE_INPUT_BITS - 1) - 1 - CODE_OFFSET * WEIGHT_LIMIT * np.prod(kernel)
    layer.bias[:] = np.resize([1, 1, -1, -1], 8) * (room + excess)
    layer.multiplier[:], layer.shift[:] = 1 << 13, 15
    images = np.full((2, kernel[0], kernel[1] + 1, 8), 255, np.uint8)
    images[0] = 0

    program, result = check(rtl, graph, tiny_mobile, codes={source: images})
    assert engines(program) == expected
    assert len(set(np.unique(result.codes[layer.output])) - {0, 255}) >= 4


@pytest.mark.parametrize(
    ("shape", "kernel", "settings"),
    [
        ((12, 9, 9), (3, 3), {"pool": FusedMaxPool((2, 2), (2, 2), (0, 0))}),
        ((12, 9, 9), (3, 3), {"pool": FusedGlobalAverage()}),
        ((12, 9, 9), (3, 3), {"bits": 16}),
        ((3, 9, 9), (3, 3), {}),
        ((8, 14, 16), (13, 15), {}),
        ((8, 34, 4), (33, 1), {}),
    ],
)
def test_layers_that_stay_on_the_array(rtl, tiny_mobile, shape, kernel, settings):
    assert engines(check(rtl, depthwise(shape, kernel, **settings), tiny_mobile)[0]) == ARRAY


@pytest.mark.usefixtures("unshared_layers")
def test_depthwise_layers_write_their_share_of_a_concatenation(rtl, tiny_mobile):
    maker = GraphMaker(0, (12, 7, 8))

    def branch():
        return maker.conv(maker.input, 12, (3, 3), groups=12, padding=(1,) * 4)

    split = maker.concat(branch(), maker.conv(maker.input, 5, (1, 1)), branch())
    phases = maker.spatial_concat({origin: branch() for origin in np.ndindex(2, 3)}, (2, 3))
    program, _ = check(rtl, maker.graph(split, phases), tiny_mobile)
    assert [engines(program, layer) for layer in range(9)] == [ENGINE, ARRAY, *[ENGINE] * 7]


@pytest.mark.parametrize("seed", range(3))
def test_layer_counters_add_up_in_every_run(rtl, tiny_mobile, seed):
    maker = GraphMaker(seed, (8, 1 + 7 * seed, 9))
    top = maker.input
    for _ in range(3):
        wide = maker.conv(maker.conv(top, 24, (1, 1)), 24, (3, 3), groups=24, padding=(1,) * 4)
        top = maker.element_wise(top, maker.conv(wide, 8, (1, 1)))
    graph = maker.graph(top)
    network = bare_network(graph, tiny_mobile)
    net, table = rtl.load(network), decode_table(network.programs[0].table)
    steps = sum(d.bundles * d.output_blocks * d.depth for d in table if d.kind == Kind.CONV)
    for _ in range(2):
        (cycles,), counters = net.run(random_inputs(graph, seed)).cycles, net.counters()
        assert 0 <= cycles - sum(layer.total for layer in counters) < FLUSH_CYCLES
        assert sum(layer.cycles[Counter.BUSY] for layer in counters) == steps
