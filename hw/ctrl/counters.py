"""Per-layer counts of what the array did in each cycle."""

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.lib.loops import Loop
from hw.lib.pipeline import delay, register
from hw.lib.ram import SplitRam
from hw.lib.streams import Queue, fires, flow
from hw.spec.registers import COUNTER_SLOTS, Counter

COUNTER_ADDRESS = data.StructLayout({"counter": range(len(Counter)), "slot": range(COUNTER_SLOTS)})
#: Where to add the counts so far. With `overwrite`, they replace the slot's earlier counts.
#: An `empty` commit adds nothing, and leaves the counts for the next.
COMMIT = data.StructLayout({"slot": range(COUNTER_SLOTS), "overwrite": 1, "empty": 1})
#: What two block RAMs hold of a slot. The rest is in LUTs, as no block RAM is left for it.
_BLOCK_RAM_BITS = 144
#: The fewest cycles from one commit to the next.
_COMMIT_CYCLES = 4


def merge_commits(
    m: Module, array: stream.Interface, depthwise: stream.Interface, array_busy: Value
) -> stream.Interface:
    """Returns the commits of both engines, spaced as `LayerCounters` needs them.

    A depthwise layer is charged only the cycles that are not hidden behind the array's work.
    """
    working, waits, waiting = Signal(), Signal(), Signal(COMMIT, reset_less=True)
    m.d.sync += working.eq((working | array_busy) & ~array.valid)
    m.d.sync += waits.eq(depthwise.valid | waits & array.valid)
    with m.If(depthwise.valid):
        m.d.sync += [waiting.eq(depthwise.payload), waiting.empty.eq(working)]

    m.submodules.commits = queue = Queue(COMMIT, depth=4)
    pause = Loop(m, _COMMIT_CYCLES - 1, 1)
    merged = flow(COMMIT).create()
    m.d.comb += [
        queue.i.valid.eq(array.valid | waits),
        queue.i.payload.eq(Mux(array.valid, array.payload, waiting)),
        queue.o.ready.eq(pause.first),
        merged.valid.eq(fires(queue.o)),
        merged.payload.eq(queue.o.payload),
    ]
    return merged


class LayerCounters(wiring.Component):
    """Counts cycles by `Counter`, and adds them to a layer's slot in memory at each commit.

    Commits must be at least four cycles apart, and are in memory `latency` cycles later. Between
    runs, `value` follows `address` by `read_latency` cycles.

    Members:
        running: This cycle counts.
        activity: The `Counter` that it counts towards.
        commits: Adds the counts since the last commit to a slot.
        ending: Pulses at the end of a run, to add the remaining cycles to the last slot.
        address, value: The host's read port.
    """

    latency = 5
    read_latency = 3

    def __init__(self) -> None:
        super().__init__(
            {
                "running": In(1),
                "activity": In(range(len(Counter))),
                "commits": In(flow(COMMIT)),
                "ending": In(1),
                "address": In(COUNTER_ADDRESS),
                "value": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = data.ArrayLayout(32, len(Counter))
        parts = [(_BLOCK_RAM_BITS, "block"), (layout.size - _BLOCK_RAM_BITS, "distributed")]
        ram = SplitRam(m, "ram", parts, depth=COUNTER_SLOTS)
        committing = register(m, self.commits.valid | self.ending)
        latest, commit = Signal(COMMIT), Signal(COMMIT, reset_less=True)
        with m.If(self.commits.valid):
            m.d.sync += latest.eq(self.commits.payload)
        with m.Elif(committing):
            m.d.sync += [latest.overwrite.eq(0), latest.empty.eq(0)]
        with m.If(committing):
            m.d.sync += commit.eq(latest)
        stored = register(m, layout(ram.read_data))
        overwrite = register(m, commit.overwrite)

        for counter in Counter:
            live, committed = Signal(32), Signal(32, reset_less=True)
            counts = self.running & (self.activity == counter)
            m.d.sync += live.eq(Mux(committing & ~latest.empty, counts, live + counts))
            with m.If(committing):
                m.d.sync += committed.eq(Mux(latest.empty, 0, live))
            total = register(m, (committed + Mux(overwrite, 0, stored[counter]))[:32])
            m.d.comb += layout(ram.write_data)[counter].eq(total)

        m.d.comb += [
            ram.read_address.eq(Mux(register(m, committing), commit.slot, self.address.slot)),
            ram.write_address.eq(commit.slot),
            ram.write_enable.eq(delay(m, committing, self.latency - 1)),
        ]
        spare = [0] * ((1 << len(self.address.counter)) - len(Counter))
        m.d.sync += self.value.eq(Array([*stored, *spare])[self.address.counter])
        return m
