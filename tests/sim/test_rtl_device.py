"""The DDR model's limits at 166.25 MHz, where 250 ns is 42 cycles, and its checks."""

import pytest

from sim.rtl_device import RtlDevice
from sim.rtl_device.ddr import BusError, Master
from sw.driver import DeviceError
from tests.sim.traffic_core import CONFIG, MASTERS, Fault, Setting, run_traffic, whole_page

LATENCY = 42


@pytest.fixture
def device(open_traffic_core):
    return open_traffic_core(RtlDevice)


@pytest.fixture
def page(device):
    return whole_page(device.allocate(8192))


def test_latency(device, page):
    # The address takes one cycle, and a write's first beat follows it.
    assert run_traffic(device, ["even"], page, beats=1) == 1 + LATENCY
    assert run_traffic(device, ["even"], page, beats=16) == 1 + LATENCY + 15
    assert run_traffic(device, ["store"], page, beats=16) == 1 + 16 + LATENCY


@pytest.mark.parametrize(
    ("masters", "bytes_per_cycle"),
    [
        (["even"], 8),
        (["store"], 8),
        (["table", "store"], 8),
        (["load", "store"], 1500 / 166.25),
        (["even", "store"], 1500 / 166.25),
        (MASTERS, 1500 / 166.25),
    ],
)
def test_bandwidth(device, page, masters, bytes_per_cycle):
    cycles = run_traffic(device, masters, page, bursts=500)
    ideal = len(masters) * 500 * 128 / bytes_per_cycle
    assert ideal <= cycles <= ideal * 1.01


@pytest.mark.parametrize("masters", [["even"], ["store"], ["table", "store"]])
def test_eight_bursts_in_flight_on_a_port(device, page, masters):
    cycles = run_traffic(device, masters, page, beats=1, bursts=80)
    rounds = len(masters) * 80 // 8
    assert rounds * LATENCY < cycles < rounds * (LATENCY + 4)


@pytest.mark.parametrize(
    ("traffic", "message"),
    [
        ({"beats": 17}, "too long"),
        ({"fault": Fault.FIXED_BURST}, "not a plain INCR"),
        ({"fault": Fault.UNSTABLE_ADDRESS, "bursts": 20}, "store_aw changed"),
        ({"fault": Fault.UNSTABLE_DATA}, "data changed"),
        ({"fault": Fault.NO_LAST}, "WLAST"),
        ({"fault": Fault.EARLY_INTERRUPT}, "interrupt rose before"),
    ],
)
def test_broken_rule(device, page, traffic, message):
    with pytest.raises(DeviceError, match=message):
        run_traffic(device, ["store"], page, **traffic)


@pytest.mark.parametrize("master", ["load", "store"])
@pytest.mark.parametrize(("offset", "message"), [(8, "outside"), (-8, "outside"), (4, "aligned")])
def test_stray_access(device, master, offset, message):
    with pytest.raises(DeviceError, match=f"m_axi_{master}.*{message}"):
        run_traffic(device, [master], device.allocate(128).address + offset)


def test_state_without_reset_starts_random(open_traffic_core):
    devices = [open_traffic_core(RtlDevice, stall_seed=seed) for seed in (1, 2, 1)]
    first, second, again = (device.read_register(Setting.UNRESET) for device in devices)
    assert first == again != second


@pytest.mark.parametrize("master", ["even", "store"])
def test_stopped_bus_resumes(device, page, master):
    usual = run_traffic(device, [master], page, beats=16)
    device.stop_bus(500)
    assert usual + 450 < run_traffic(device, [master], page, beats=16) <= usual + 500


def test_refused_write_is_lost(device):
    buffer = device.allocate(128)
    before = buffer.read(0, 128)
    device.refuse(Master.STORE, BusError.DECERR, after=0)
    run_traffic(device, ["store"], buffer.address, beats=16)
    assert buffer.read(0, 128) == before
    run_traffic(device, ["store"], buffer.address, beats=16)
    assert buffer.read(0, 128) != before
    assert device.responses(Master.STORE) == 2


def test_measured_ddr_figures_set_the_rate_and_the_latency(open_traffic_core):
    def cycles(ddr, bursts):
        device = open_traffic_core(RtlDevice, ddr=ddr)
        return run_traffic(device, ["load"], device.allocate(128).address, bursts=bursts)

    mhz = CONFIG.clocks.core_mhz
    assert cycles("1500,1250", 1) - cycles((1500, 250), 1) == pytest.approx(mhz, abs=1)
    assert cycles((200, 250), 100) == pytest.approx(100 * 128 / 200 * mhz, rel=0.02)
