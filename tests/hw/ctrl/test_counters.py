from sim.benches.counters import MergedCounters
from sim.benches.support import run_block


def test_counters_with_two_engines(tiny_mobile):
    run_block("counters", MergedCounters(), tiny_mobile)
