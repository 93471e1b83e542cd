"""That the engines work side by side, and that tensors make no needless trip through DDR."""

from dataclasses import replace

from hw.spec.config_file import board_config
from hw.spec.descriptors import Conv, Kind, Load, Store, Weights, decode_table
from sim.stimuli.graph_maker import GraphMaker
from sw.network.quantized import FusedGlobalAverage
from sw.schedule import schedule
from sw.schedule.cost.durations import duration
from tests.sw.schedule.test_schedule import PYNQ_Z2, SAME, moved_bytes

MOBILE = board_config("pynq-z2-mobile")


def busy(program, kind):
    mine = (each for each in decode_table(program.table) if each.kind == kind)
    return sum(duration(program.config, each) for each in mine)


def excitation(shape):
    """Squeeze and excite, between a depthwise layer and a pointwise one."""
    maker, channels = GraphMaker(0, shape), shape[0]
    filtered = maker.conv(maker.input, channels, (3, 3), groups=channels, **SAME)
    mean = maker.conv(filtered, channels, (1, 1), groups=channels, pool=FusedGlobalAverage())
    gates = maker.conv(maker.conv(mean, 8, (1, 1)), channels, (1, 1))
    return maker.graph(maker.conv(maker.element_wise(filtered, gates, product=True), 8, (1, 1)))


def detector(shape):
    """A wide 16-bit output, which the graph lists after a branch that has much to compute."""
    maker = GraphMaker(0, shape)
    trunk = maker.conv(maker.input, shape[0], (1, 1))
    branch = maker.conv(maker.conv(trunk, 2 * shape[0], (3, 3), **SAME), 8, (1, 1), stride=(2, 2))
    return maker.graph(branch, maker.conv(trunk, 4 * shape[0], (1, 1), bits=16))


def test_a_depthwise_layer_is_hidden_behind_the_array():
    maker = GraphMaker(0, (96, 14, 14))
    wide = maker.conv(maker.conv(maker.input, 576, (1, 1)), 576, (3, 3), groups=576, **SAME)
    program = schedule(maker.graph(maker.conv(wide, 96, (1, 1))), MOBILE)
    array, depthwise = busy(program, Kind.CONV), busy(program, Kind.DEPTHWISE)
    transfers = busy(program, Kind.LOAD) + busy(program, Kind.STORE)
    assert program.predicted_cycles < array + transfers + 0.4 * depthwise


def test_a_stored_tensor_is_not_loaded_to_be_averaged():
    program = schedule(excitation((96, 56, 56)), MOBILE)
    assert moved_bytes(program, Store) > 96 * 56 * 56
    assert moved_bytes(program, Load) < 2.3 * 96 * 56 * 56


def test_both_engines_share_a_product():
    program = schedule(excitation((128, 28, 28)), MOBILE)
    table = decode_table(program.table)
    kinds = {each.kind for each in table if isinstance(each, Conv) and each.product}
    assert kinds == {Kind.CONV, Kind.DEPTHWISE}


def test_the_stores_of_an_output_are_hidden_behind_another_branch():
    program = schedule(detector((32, 40, 40)), MOBILE)
    array, stores = busy(program, Kind.CONV), busy(program, Kind.STORE)
    assert program.predicted_cycles < max(array, stores) + 0.3 * min(array, stores)


def test_computing_begins_long_before_a_resident_input_has_arrived():
    maker = GraphMaker(0, (128, 24, 24))
    program = schedule(maker.graph(maker.conv(maker.input, 64, (3, 3), **SAME)), MOBILE)
    assert program.predicted_cycles < busy(program, Kind.CONV) + 0.7 * busy(program, Kind.LOAD)


def test_a_tile_starts_with_the_weights_that_the_one_before_left():
    maker = GraphMaker(0, (1024, 14, 14))
    config = replace(PYNQ_Z2, buffers=replace(PYNQ_Z2.buffers, scratchpad_words=9000))
    program = schedule(maker.graph(maker.conv(maker.input, 256, (1, 1))), config)
    weights, inputs = (moved_bytes(program, each) for each in (Weights, Load))
    assert weights < 1.7 * 1024 * 256
    assert inputs < 1.1 * 1024 * 14 * 14
