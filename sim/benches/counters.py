"""The layer counters against sums of their own, with commits from both engines at any moment."""

from typing import Any

import cocotb
import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import ClockCycles, FallingEdge

from hw.ctrl.counters import COMMIT, COUNTER_ADDRESS, LayerCounters, merge_commits
from hw.lib.streams import flow
from hw.spec.registers import Counter
from sim.benches.support import begin

CYCLES = 1200
#: Each engine's slots, and the cycles that its shortest descriptor takes.
ENGINES = {"array": (range(4), 5), "depthwise": (range(4, 8), 18)}
#: More than any commit waits.
_DRAIN_CYCLES = 30


class MergedCounters(wiring.Component):
    """The layer counters behind `merge_commits`, with the `merged` commits brought out."""

    def __init__(self) -> None:
        self._counters = LayerCounters()
        self._shared = dict(self._counters.signature.members)
        del self._shared["commits"]
        engines = {name: In(flow(COMMIT)) for name in ENGINES}
        super().__init__(self._shared | engines | {"busy": In(1), "merged": Out(flow(COMMIT))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.counters = counters = self._counters
        merged = merge_commits(m, self.array, self.depthwise, self.busy)
        wiring.connect(m, merged, counters.commits)
        wiring.connect(m, merged, wiring.flipped(self.merged))
        for name, member in self._shared.items():
            mine, theirs = getattr(self, name), getattr(counters, name)
            m.d.comb += theirs.eq(mine) if member.flow == In else mine.eq(theirs)
        return m


@cocotb.test()
async def every_cycle_goes_to_one_slot_of_its_own_run(dut: Any) -> None:
    _, rng = await begin(dut, "array_valid", "depthwise_valid", "running", "ending", "busy")
    for _ in range(2):
        for slot, counts in (await _run(dut, rng)).items():
            for counter in Counter:
                dut.address.value = COUNTER_ADDRESS.const(
                    {"counter": counter, "slot": slot}
                ).as_bits()
                await ClockCycles(dut.clk, LayerCounters.read_latency, rising=False)
                assert int(dut.value.value) == counts[counter]


async def _run(dut: Any, rng: np.random.Generator) -> dict[int, Any]:
    """Checks that each commit of one run comes out, and returns what each slot must then hold."""
    sent: dict[str, list[dict[str, int]]] = {name: [] for name in ENGINES}
    earliest, opened, working = dict.fromkeys(ENGINES, 0), set(), False
    slots: dict[int, Any] = {}
    live = np.zeros(len(Counter), int)
    for cycle in range(CYCLES + _DRAIN_CYCLES):
        for name in ("depthwise", "array"):
            own, shortest = ENGINES[name]
            valid = earliest[name] <= cycle < CYCLES or (name, cycle) == ("array", CYCLES + 5)
            slot = int(rng.choice(own))
            commit = {"slot": slot, "overwrite": int(slot not in opened), "empty": 0}
            getattr(dut, f"{name}_valid").value = valid
            getattr(dut, f"{name}_payload").value = COMMIT.const(commit).as_bits()
            if valid:
                opened.add(slot)
                earliest[name] = cycle + shortest + int(rng.choice([0, 0, 1, 2, 20]))
                sent[name].append(commit | {"empty": int(name == "depthwise" and working)})
        busy, activity = cycle < CYCLES and rng.random() < 0.15, int(rng.integers(len(Counter)))
        dut.running.value, dut.busy.value, dut.activity.value = 1, busy, activity
        dut.ending.value = cycle == CYCLES + _DRAIN_CYCLES - 1
        working = (working or busy) and not valid

        live[activity] += 1
        if dut.merged_valid.value:
            merged = COMMIT.from_bits(int(dut.merged_payload.value))
            engine = next(name for name, (own, _) in ENGINES.items() if merged.slot in own)
            assert merged == COMMIT.const(sent[engine].pop(0))
            slots.setdefault(merged.slot, np.zeros_like(live))
            if not merged.empty:
                slots[merged.slot] += live
                live[:] = 0
        await FallingEdge(dut.clk)

    dut.running.value = dut.ending.value = 0
    await ClockCycles(dut.clk, LayerCounters.latency, rising=False)
    assert not any(sent.values())
    slots[merged.slot] += live
    return slots
