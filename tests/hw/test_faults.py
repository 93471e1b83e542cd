"""A run that goes wrong ends with its cause and its descriptor, and leaves nothing behind.

The simulated memory fails a test by itself if the core touches an address outside the buffers.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from hw.spec.descriptors import (
    DESCRIPTOR_BYTES,
    Conv,
    Depthwise,
    Load,
    Store,
    Weights,
    decode,
    encode,
)
from hw.spec.registers import Control, Register, Status
from sim.cocotb_device import CocotbDevice
from sim.rtl_device import RtlDevice
from sim.stimuli.graph_maker import GraphMaker, bare_network, random_inputs
from sw import Accelerator
from sw.driver import DeviceError
from sw.driver.core import Core
from sw.driver.faults import RunFaultError
from sw.network.golden import run_golden


@pytest.fixture(scope="module")
def network(tiny):
    """Large enough to have several descriptors of each kind."""
    maker = GraphMaker(0, (16, 40, 40))
    middle = maker.conv(maker.input, 16, (3, 3), padding=(1,) * 4)
    return bare_network(maker.graph(maker.conv(middle, 24, (1, 1))), tiny)


@pytest.fixture(scope="module")
def device(tiny):
    with closing(RtlDevice(tiny, stall_seed=5)) as opened:
        yield opened


@pytest.fixture(scope="module")
def mobile_network(tiny_mobile):
    maker = GraphMaker(0, (16, 40, 40))
    wide = maker.conv(maker.input, 24, (1, 1))
    filtered = maker.conv(wide, 24, (3, 3), groups=24, padding=(1,) * 4)
    return bare_network(maker.graph(maker.conv(filtered, 8, (1, 1))), tiny_mobile)


@pytest.fixture(scope="module")
def mobile_device(tiny_mobile):
    with closing(RtlDevice(tiny_mobile, stall_seed=6)) as opened:
        yield opened


def assert_runs_right(device, network):
    codes = random_inputs(network.graphs[0], seed=1)
    result = Accelerator(lambda _: device).load(network).run(codes)
    np.testing.assert_equal(result.codes, run_golden(network.graphs[0], codes))


def spoil(program, kind, spoiled):
    """Encodes the second descriptor of a kind by `spoiled`. Returns the program, and the index."""
    starts = range(0, len(program.table), DESCRIPTOR_BYTES)
    table = [program.table[start : start + DESCRIPTOR_BYTES] for start in starts]
    index = [i for i, encoded in enumerate(table) if type(decode(encoded)) is kind][1]
    table[index] = spoiled(decode(table[index]))
    return replace(program, table=b"".join(table)), index


def having(**fields):
    return lambda descriptor: encode(replace(descriptor, **fields))


def assert_fault_is_named(device, network, kind, spoiled, cause):
    program, index = spoil(network.programs[0], kind, spoiled)
    core = Core(device)
    with pytest.raises(RunFaultError) as raised:
        core.execute(core.load(program))
    assert (raised.value.status, raised.value.descriptor) == (Status.DONE | cause, index)
    assert_runs_right(device, network)


@pytest.mark.parametrize(
    ("kind", "spoiled", "cause"),
    [
        (Conv, lambda _: bytes(DESCRIPTOR_BYTES), Status.DESCRIPTOR_ERROR),
        (Load, lambda _: b"\xff" * DESCRIPTOR_BYTES, Status.DESCRIPTOR_ERROR),
        (Conv, having(algorithm=3), Status.DESCRIPTOR_ERROR),
        (Conv, lambda conv: encode(Depthwise(**vars(conv))), Status.DESCRIPTOR_ERROR),
        (Weights, having(depthwise=1), Status.DESCRIPTOR_ERROR),
        (Load, having(offset=1 << 20), Status.WINDOW_ERROR),
        (Store, having(offset=(1 << 32) - 64), Status.WINDOW_ERROR),
        (Store, having(rows=2, stride=(1 << 32) - 64), Status.WINDOW_ERROR),
        (Store, having(length=1 << 24), Status.WINDOW_ERROR),
        (Weights, having(offset=1 << 20), Status.WINDOW_ERROR),
        (Weights, having(odd_offset=1 << 20), Status.WINDOW_ERROR),
        (Store, having(rows=1, words=1, length=256), Status.STALLED),
    ],
)
def test_bad_descriptor(device, network, kind, spoiled, cause):
    assert_fault_is_named(device, network, kind, spoiled, cause)


@pytest.mark.parametrize(
    ("spoiled", "cause"),
    [(having(algorithm=1), Status.DESCRIPTOR_ERROR), (having(channelwise=0), Status.STALLED)],
)
def test_bad_depthwise_descriptor(mobile_device, mobile_network, spoiled, cause):
    assert_fault_is_named(mobile_device, mobile_network, Depthwise, spoiled, cause)


@pytest.mark.parametrize("host_is_late", [False, True])
@pytest.mark.parametrize("culprit", [0, 1])
def test_fault_is_blamed_on_the_right_one_of_two_runs(device, network, culprit, host_is_late):
    core, programs = Core(device), [network.programs[0]] * 2
    programs[culprit] = spoil(programs[0], Conv, having(algorithm=3))[0]
    residents = list(map(core.load, programs))
    runs = [core.start(residents[0])]
    while host_is_late and device.read_register(Register.STATUS) & Status.BUSY:
        pass
    runs.append(core.start(residents[1], behind=runs[0]))
    while (
        host_is_late
        and culprit
        and not device.read_register(Register.STATUS) & Status.DESCRIPTOR_ERROR
    ):
        pass

    with pytest.raises(DeviceError, match="invalid descriptor" if culprit else "aborted"):
        core.finish(runs[1])
    assert isinstance(runs[culprit].failure, RunFaultError)
    if culprit:
        core.finish(runs[0])
        assert runs[0].cycles > network.predicted_cycles
    assert_runs_right(device, network)


def test_dependency_that_is_never_met(device, network):
    core = Core(device)
    with pytest.raises(RunFaultError, match="stopped making progress"):
        core.execute(core.load(spoil(network.programs[0], Conv, having(after_stores=9999))[0]))
    assert_runs_right(device, network)


@pytest.mark.parametrize("cycles", [0, 30, 77, 300, 2500, 9000, 15_000])
def test_abort_at_any_time(device, network, cycles):
    assert_runs_right(device, network)
    device.write_register(Register.CONTROL, Control.START)
    assert not device.wait(cycles)
    Core(device).stop()
    assert device.read_register(Register.STATUS) == Status.ABORTED
    assert_runs_right(device, network)


def test_abort_while_the_depthwise_engine_works(mobile_device, mobile_network):
    assert_runs_right(mobile_device, mobile_network)
    for share in (0.3, 0.5, 0.7):
        mobile_device.write_register(Register.CONTROL, Control.START)
        assert not mobile_device.wait(int(share * mobile_network.predicted_cycles))
        Core(mobile_device).stop()
        assert_runs_right(mobile_device, mobile_network)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [(Load, Status.READ_ERROR), (Weights, Status.READ_ERROR), (Store, Status.WRITE_ERROR)],
)
def test_bus_error(tiny, kind, cause):
    """The windows are wider than the buffers, and cocotbext-axi refuses what lies between."""
    # An image is loaded in parts: its rows of padding, and then its own.
    maker = GraphMaker(0, (3, 4, 4))
    first = maker.conv(maker.input, 8, (3, 3), padding=(1,) * 4)
    network = bare_network(maker.graph(first, maker.conv(first, 8, (1, 1))), tiny)
    program, index = spoil(network.programs[0], kind, having(offset=0x8000))
    with closing(CocotbDevice(tiny)) as device:
        core = Core(device)
        wider = replace(program, data_bytes=0x9000, constants=bytes(0x9000))
        with pytest.raises(RunFaultError) as raised:
            core.execute(replace(core.load(program), program=wider))
        assert (raised.value.status, raised.value.descriptor) == (Status.DONE | cause, index)
        assert_runs_right(device, network)
