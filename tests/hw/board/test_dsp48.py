"""The array made of DSP48E1 primitives against the portable one, with Yosys's model of the DSP."""

import os
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Cat, Fragment, Module, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.board.platforms import PLATFORMS
from hw.pe.array import Array
from hw.pe.rescale import _shared_products
from hw.spec import config as spec
from hw.spec.config_file import board_config
from hw.verilog import component_verilog, core_verilog
from sim.cocotb_runner import run_bench
from sw import Accelerator
from sw.bench.measure import random_codes
from sw.bench.suite import SUITE
from sw.compiler import compile_network
from tests.hw.board.stand_ins import dsp48_model


def ports(array, flow):
    return Cat(value for _, member, value in array.signature.flatten(array) if member.flow == flow)


class BothForms(wiring.Component):
    def __init__(self, config, block=Array):
        self._config, self._arrays = config, (block(config), block(config))
        inputs, outputs = (len(ports(self._arrays[0], flow)) for flow in (In, Out))
        super().__init__({"stimulus": In(inputs), "first": Out(outputs), "second": Out(outputs)})

    def elaborate(self, platform):
        m = Module()
        portable, primitive = self._arrays
        m.submodules += [portable, Fragment.get(primitive, PLATFORMS[self._config.board]())]
        for array, output in ((portable, self.first), (primitive, self.second)):
            m.d.comb += [ports(array, In).eq(self.stimulus), output.eq(ports(array, Out))]
        return m


@pytest.mark.parametrize("ratio", [1, 2])
def test_primitives_equal_the_portable_array(pynq_z2, ratio):
    config = replace(pynq_z2, array=spec.Array(8, 1), clocks=spec.Clocks(100, ratio))
    verilog = component_verilog(BothForms(config), "both", array_clock=ratio == 2)
    assert verilog.count("DSP48E1 #(") == config.dsps - config.array.channels
    run_bench(verilog + dsp48_model(), "both", "sim.benches.equivalence")


class SharedProducts(wiring.Component):
    """One rescaling DSP alone, since a whole `Rescale` would clip most random products."""

    values: In(signed(25)).array(2)
    factors: In(signed(18)).array(2)
    products: Out(43).array(2)

    def __init__(self, _config):
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        products = _shared_products(m, platform, self.values, self.factors)
        m.d.comb += Cat(self.products).eq(Cat(products))
        return m


def test_primitives_equal_the_portable_shared_rescalers():
    config = board_config("tiny-mobile")
    verilog = component_verilog(BothForms(config, SharedProducts), "both", array_clock=True)
    assert verilog.count("DSP48E1 #(") == 1
    run_bench(verilog + dsp48_model(), "both", "sim.benches.equivalence")


@pytest.mark.skipif("FIRELANE_GATES" not in os.environ, reason="slow: run `make gates`")
def test_squeezenet_has_the_same_bits_and_cycles_on_both_forms():
    config = board_config(os.environ["FIRELANE_GATES"])
    network = compile_network(SUITE["squeezenet-1.1"].graph(), config)
    codes, results = random_codes(network), []
    for verilog in (None, core_verilog(config, PLATFORMS[config.board]()) + dsp48_model()):
        with Accelerator.open("rtl", verilog=verilog) as fpga:
            results.append(fpga.load(network).run(codes))
        np.testing.assert_equal(results[-1].codes, network.execute(codes))
    assert results[0].cycles == results[1].cycles
    print(f"{config.name}: {results[0].cycles[0]:,} cycles")
