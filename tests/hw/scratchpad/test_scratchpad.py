from dataclasses import replace

import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator

from hw.scratchpad.banks import bank_of
from hw.scratchpad.memory import Scratchpad
from hw.spec.descriptors import ADDRESS_BITS
from sim.benches.scratchpad import CLIENTS
from sim.benches.support import run_block


def shaped(tiny, ports, words=4096):
    array = replace(tiny.array, read_ports=ports)
    return replace(tiny, array=array, buffers=replace(tiny.buffers, scratchpad_words=words))


@pytest.mark.parametrize(
    ("ports", "words", "pieces"),
    [(1, 9000, [4096, 4096, 808]), (3, 13824, [4096, 512]), (4, 2500, [512])],
)
def test_scratchpad(tiny, ports, words, pieces):
    config = shaped(tiny, ports, words)
    assert config.bank_pieces == pieces
    run_block("scratchpad", Scratchpad(config, readers=CLIENTS, writers=CLIENTS), config)


@pytest.mark.parametrize(("ports", "banks"), [(2, 3), (4, 5)])
def test_bank_of_every_address(tiny, ports, banks):
    m, address, bank = Module(), Signal(ADDRESS_BITS), Signal(range(banks))
    m.d.comb += bank.eq(bank_of(shaped(tiny, ports), address))

    async def bench(context):
        for each in range(1 << ADDRESS_BITS):
            context.set(address, each)
            assert context.get(bank) == each % banks

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
