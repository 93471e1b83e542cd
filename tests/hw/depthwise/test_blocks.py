from dataclasses import replace

from hw.depthwise.array import DepthwiseArray
from hw.depthwise.engine import DepthwiseEngine
from hw.depthwise.window import Window
from sim.benches.support import run_block


def shaped(config, **sizes):
    return replace(config, array=replace(config.array, **sizes))


def test_array(tiny_mobile):
    config = shaped(tiny_mobile, depthwise_lanes=2)
    run_block("depthwise_array", DepthwiseArray(config), config)


def test_window(tiny_mobile):
    config = shaped(tiny_mobile, channels=16)
    run_block("window", Window(config), config)


def test_engine(tiny_mobile):
    config = shaped(tiny_mobile, depthwise_lanes=1)
    run_block("depthwise_engine", DepthwiseEngine(config), config, array_clock=True)
