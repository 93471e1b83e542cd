from hw.ctrl.registers import Registers
from sim.benches.support import run_block


def test_registers(tiny):
    run_block("registers", Registers(tiny), tiny)
