import pytest

from sim.stimuli.graph_maker import GraphMaker
from sw.schedule.lowering.order import running_order


def order_of(graph):
    return [layer.name for layer in running_order(graph, joined=())]


@pytest.mark.parametrize("read_later", [False, True])
def test_a_projection_shortcut_runs_just_before_its_sum(read_later):
    maker = GraphMaker(0, (8, 6, 6))
    shortcut, narrow = (maker.conv(maker.input, channels, (1, 1)) for channels in (32, 8))
    wide = maker.conv(narrow, 32, (1, 1))
    joined = maker.element_wise(shortcut, wide)
    later = [maker.conv(joined, 8, (1, 1))] if read_later else []
    assert order_of(maker.graph(joined, *later)) == [narrow, wide, shortcut, joined, *later]


@pytest.mark.parametrize(("channels", "read_again"), [(4, False), (32, True)])
def test_a_narrower_or_shared_tensor_keeps_its_place(channels, read_again):
    maker = GraphMaker(0, (8, 6, 6))
    first = maker.conv(maker.input, channels, (1, 1))
    other = maker.conv(first if read_again else maker.input, 8, (1, 1))
    graph = maker.graph(maker.element_wise(first, maker.conv(other, channels, (1, 1))))
    assert order_of(graph) == [layer.name for layer in graph.layers]


def test_an_output_runs_as_soon_as_its_input_is_there():
    maker = GraphMaker(0, (8, 6, 6))
    trunk = maker.conv(maker.input, 8, (1, 1))
    inner = maker.conv(trunk, 8, (1, 1))
    deep, head = maker.conv(inner, 8, (1, 1)), maker.conv(trunk, 8, (1, 1))
    assert order_of(maker.graph(deep, head)) == [trunk, head, inner, deep]
