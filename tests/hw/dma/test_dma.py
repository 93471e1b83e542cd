from dataclasses import replace

import pytest

from hw.dma.load import Loader
from hw.dma.reader import DEEP_BUFFER, Reader
from hw.dma.weights import WeightLoader
from hw.dma.writer import Writer
from hw.spec.config import Ports
from sim.benches.support import run_block


@pytest.fixture(params=[Ports(64, 16, 8), Ports(128, 4, 3)], ids=["64-bit", "128-bit"])
def config(request, pynq_z2):
    return replace(pynq_z2, ports=request.param)


def test_reader(config):
    run_block("masters", Reader(config, beats=DEEP_BUFFER), config)


def test_writer(config):
    run_block("masters", Writer(config), config)


def test_loader(config):
    run_block("loader", Loader(config), config)


def test_weight_loader(tiny):
    array, buffers = replace(tiny.array, depthwise_lanes=1), replace(tiny.buffers, table_blocks=4)
    both_engines = replace(tiny, array=array, buffers=buffers)
    run_block("weight_loader", WeightLoader(both_engines), both_engines)
