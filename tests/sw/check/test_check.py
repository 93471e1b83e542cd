import re
from dataclasses import replace

import numpy as np
import pytest

from hw.spec.config_file import board_config
from hw.spec.errors import UserError
from sw import Accelerator, fln, layers
from sw.bench.networks import squeezenet
from sw.compiler import compile_network, quantize_model, schedule_model
from sw.graph import Weights, with_random_weights
from sw.view.accuracy import accuracy_lines
from tests.sw.models import chain, conv, decibels, int8_outputs, normal_batch, unrepaired

RANDOM = np.random.default_rng(0)


def ratio_on_new_inputs(graph, model):
    batch = normal_batch(graph, 16, seed=99)
    return decibels(int8_outputs(model, batch)["y"], graph.run(batch)["y"])


def function(name, source, kind):
    return layers.Pointwise(name, (source,), name, kind)


def plain_graph():
    first = conv("a", "x", RANDOM.normal(size=(8, 4, 3, 3)))
    return chain(
        (4, 9, 9),
        first,
        layers.Relu("r", ("a",), "r"),
        conv("y", "r", RANDOM.normal(size=(5, 8, 1, 1))),
    )


def faint_channels():
    """A depthwise layer amplifies channels that one table would round to nothing."""
    sizes = np.geomspace(0.02, 5, 20).reshape(-1, 1, 1, 1)
    first = conv("a", "x", RANDOM.normal(size=(20, 4, 1, 1)) * sizes)
    return chain(
        (4, 9, 9), first, function("s", "a", "swish"), conv("y", "s", 1 / sizes, groups=20)
    )


def near_twins(size):
    """The result is the small difference between two channels."""
    twins = conv("twins", "x", np.reshape([1, 0, 1, 0.003], (2, 2, 1, 1)))
    return chain(
        (2, size, size), twins, conv("y", "twins", np.reshape([1, -1, -1, 1], (2, 2, 1, 1)))
    )


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_a_sound_network_needs_no_repair_however_few_its_inputs(count):
    graph = plain_graph()
    model = quantize_model(graph, normal_batch(graph, count))
    assert (model.accuracy.repairs, model.host_layers) == ((), [])
    assert (model.accuracy.inputs, model.accuracy.refitted) == {1: (0, False), 40: (5, False)}.get(
        count, (1, True)
    )
    assert model.accuracy.decibels["y"] == pytest.approx(ratio_on_new_inputs(graph, model), abs=4)


def test_an_input_unlike_the_rest_is_measured_unseen_and_then_fitted():
    graph, found = plain_graph(), set()
    for odd in range(16):
        batch = normal_batch(graph, 16)
        batch["x"][odd] *= 6
        model = quantize_model(graph, batch)
        found.add((model.accuracy.refitted, model.accuracy.decibels["y"] < 15))
        assert decibels(int8_outputs(model, batch)["y"], graph.run(batch)["y"]) > 22
    assert found == {(False, False), (True, True)}


def test_faint_channels_get_tables_of_their_own_and_run_on_the_core(tmp_path):
    graph = faint_channels()
    batch = normal_batch(graph, 32)
    fln.save(compile_network(graph, board_config("tiny"), calibration=batch), tmp_path / "n.fln")
    network = fln.load(tmp_path / "n.fln")
    assert ratio_on_new_inputs(graph, unrepaired(graph, batch)) < 15
    assert ratio_on_new_inputs(graph, network) > 28
    assert not network.host_layers
    assert "a table for each channel: a. Loading tables: " in accuracy_lines(network)[-1]
    codes = network.encode_tensors(normal_batch(graph, 1))
    with Accelerator.open("rtl") as fpga:
        np.testing.assert_equal(fpga.load(network).run(codes).codes, network.execute(codes))


def test_the_cost_of_tables_leaves_out_what_other_work_hides():
    graph, mobile = faint_channels(), board_config("tiny-mobile")
    network = compile_network(graph, mobile, calibration=normal_batch(graph, 32))
    one_slot = replace(mobile, buffers=replace(mobile.buffers, table_blocks=1))
    costs = [
        int(re.search(r"tables: ([\d,]+) cycles", accuracy_lines(each)[-1])[1].replace(",", ""))
        for each in (network, schedule_model(network, one_slot))
    ]
    assert 0 < costs[0] < costs[1]


def test_an_activation_before_a_logarithm_moves_to_the_host():
    first = conv("a", "x", RANDOM.normal(size=(4, 4, 3, 3)))
    graph = chain((4, 9, 9), first, function("s", "a", "sigmoid"), function("y", "s", "log"))
    network = compile_network(graph, board_config("tiny"), calibration=normal_batch(graph, 32))
    assert ratio_on_new_inputs(graph, network) > 30
    assert [layer.name for layer in network.host_layers] == ["s", "y"]
    assert accuracy_lines(network)[-1].endswith("host: s. That costs it 392 operations")


def test_cancellation_moves_to_the_host_if_that_is_cheap():
    graph = near_twins(9)
    assert ratio_on_new_inputs(graph, quantize_model(graph, normal_batch(graph, 20))) > 27


def test_an_input_that_only_the_host_reads_is_still_refused_far_outside_its_range():
    graph = near_twins(9)
    model, batch = quantize_model(graph, normal_batch(graph, 20)), normal_batch(graph, 1, seed=5)
    assert model.input_formats() == {"x": None}
    model.encode_tensors(batch)
    with pytest.raises(UserError, match="far outside the calibrated range"):
        model.encode_tensors({"x": batch["x"] * 255})


def test_what_the_host_cannot_take_is_refused_by_name_unless_the_loss_is_accepted(monkeypatch):
    monkeypatch.setattr("sw.check.repair.MOST_HOST_OPERATIONS", 1000)
    graph = near_twins(30)
    batch = normal_batch(graph, 20)
    with pytest.raises(UserError, match=r"layer 'twins': 8 bits are too few.*accept.loss"):
        quantize_model(graph, batch)
    assert quantize_model(graph, batch, accept_loss=True).accuracy.decibels["y"] < 10


def test_random_weights_are_measured_but_never_repaired():
    graph = with_random_weights(faint_channels(), 0)
    accuracy = quantize_model(graph, normal_batch(graph, 4)).accuracy
    assert (accuracy.repairs, list(accuracy.decibels)) == ((), ["y"])


def test_a_deep_network_with_seeded_weights_is_not_refused():
    graph = replace(squeezenet(size=(67, 67)), weights=Weights.TRAINED)
    model = quantize_model(graph, normal_batch(graph, 3))
    assert [type(layer) for layer in model.host_layers] == [layers.Softmax]


def test_scores_are_judged_by_their_logits():
    """Near-ties make a choice differ by any amount, however good the logits are."""
    scores = conv("a", "x", np.ones((30, 4, 1, 1)) + RANDOM.normal(size=(30, 4, 1, 1)) * 1e-3)
    graph = chain((4, 5, 5), scores, layers.ArgMax("y", ("a",), "y"))
    accuracy = quantize_model(graph, normal_batch(graph, 20)).accuracy
    assert accuracy.decibels["y"] > 28
    assert not accuracy.repairs
