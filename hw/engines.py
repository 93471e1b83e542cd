"""Everything that takes part in a run: the dispatcher, the engines and their AXI masters."""

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw.conv.drain import Drain
from hw.conv.gather import Gather
from hw.conv.multiply import Multiply
from hw.ctrl.counters import COMMIT, merge_commits
from hw.ctrl.dispatch import Dispatcher
from hw.ctrl.registers import SETTINGS
from hw.ctrl.supervisor import ENGINES_STATE
from hw.depthwise.engine import DepthwiseEngine
from hw.dma.bursts import request_for
from hw.dma.load import Loader
from hw.dma.reader import DEEP_BUFFER, SHALLOW_BUFFER, Reader
from hw.dma.store import Storer
from hw.dma.weights import WeightLoader
from hw.lib import axi
from hw.lib.pipeline import pair_up, register
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import fires, flow
from hw.scratchpad.memory import Scratchpad
from hw.spec.config import Config
from hw.spec.descriptors import DESCRIPTOR_BYTES, KIND_BITS, SEQUENCE_BITS, Kind
from hw.spec.registers import Counter

#: The masters that read, by port, and the engine that each works for; 0 is the dispatcher.
READ_MASTERS = {
    "m_axi_table": 0,
    "m_axi_even": Kind.WEIGHTS,
    "m_axi_odd": Kind.WEIGHTS,
    "m_axi_load": Kind.LOAD,
}


def master_ports(config: Config) -> dict[str, wiring.Member]:
    """Returns the AXI ports. Weights have two, as one cannot use all of DDR's bandwidth."""
    bits = config.ports.data_bits
    readers = {name: Out(axi.read_signature(bits)) for name in READ_MASTERS}
    return readers | {"m_axi_store": Out(axi.write_signature(bits))}


class Engines(wiring.Component):
    """Connects the dispatcher, the engines and the scratchpad, and runs one table.

    The run begins as reset ends. It adds no latency to the data paths between its parts, and its
    status outputs lag by up to two cycles.

    Members:
        settings: The table and the two buffers, which must not change during the run.
        state: Halts the run, and reports its end or its fault.
        retired: How many descriptors have finished.
        activity: The `Counter` that this cycle belongs to.
        commits: Pulses as a descriptor leaves the multipliers, with its layer's counter slot.
        m_axi_table, m_axi_even, m_axi_odd, m_axi_load, m_axi_store: As for `hw.core.Core`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(SETTINGS),
                "state": Out(ENGINES_STATE),
                "retired": Out(SEQUENCE_BITS),
                "activity": Out(range(len(Counter)), init=Counter.DATA_STALL),
                "commits": Out(flow(COMMIT)),
            }
            | master_ports(config)
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, settings = self._config, self.settings
        clients = 3 if config.array.depthwise_lanes else 2
        readers = {
            port: Reader(config, beats=DEEP_BUFFER if engine else SHALLOW_BUFFER)
            for port, engine in READ_MASTERS.items()
        }
        table_reader, even_reader, odd_reader, load_reader = readers.values()
        add_with_own_reset(
            m,
            **{port.removeprefix("m_axi_") + "_reader": each for port, each in readers.items()},
            dispatcher=(table := Dispatcher(config)),
            weight_loader=(weight_loader := WeightLoader(config)),
            loader=(loader := Loader(config)),
            storer=(storer := Storer(config)),
            scratchpad=(scratchpad := Scratchpad(config, readers=clients, writers=clients)),
            gather=(gather := Gather(config)),
            multiply=(multiply := Multiply(config)),
            drain=(drain := Drain(config)),
        )
        for source, sink in (
            *((each.bus, wiring.flipped(getattr(self, port))) for port, each in readers.items()),
            (storer.bus, wiring.flipped(self.m_axi_store)),
            (table_reader.o, table.i),
            (table.weight_data, weight_loader.jobs),
            (table.load_data, loader.jobs),
            (table.gather, gather.jobs),
            (table.multiply, multiply.jobs),
            (table.drain, drain.jobs),
            (table.store, storer.jobs),
            (even_reader.o, weight_loader.even),
            (odd_reader.o, weight_loader.odd),
            (weight_loader.weights, multiply.weights),
            (weight_loader.table, drain.table),
            (weight_loader.scales, drain.scales),
            (weight_loader.biases, drain.biases),
            (load_reader.o, loader.i),
            (gather.patches, multiply.patches),
            (drain.results, multiply.results),
            # Stores read first, so that the bus stays busy.
            (storer.reads, scratchpad.reads[0]),
            (gather.reads, scratchpad.reads[1]),
            (loader.o, scratchpad.writes[1]),
        ):
            wiring.connect(m, source, sink)

        self._request_table(m, table_reader)
        _request(m, table.even_requests, even_reader, settings.constants)
        _request(m, table.odd_requests, odd_reader, settings.constants)
        _request(m, table.load_requests, load_reader, settings.data)
        m.d.comb += [
            odd_reader.requests.payload.offset.eq(table.odd_requests.payload.odd_offset),
            storer.window.eq(settings.data),
            table.length.eq(settings.table_length),
            # The output stage cannot stall, so it writes first.
            scratchpad.writes[0].valid.eq(drain.writes.valid),
            scratchpad.writes[0].payload.eq(drain.writes.payload),
            gather.freed.eq(multiply.freed),
            multiply.gathered.eq(gather.gathered),
        ]

        masters = [(READ_MASTERS[port], each.state) for port, each in readers.items()]
        computes = multiply.busy | drain.results.release | loader.o.valid
        computes |= Cat(each.words.valid for each in scratchpad.reads[1:]).any()
        self._report(m, table, [*masters, (Kind.STORE, storer.state)], register(m, computes))
        self._observe_array(m, table, multiply)
        commits = _commits(m, multiply.jobs)
        if config.array.depthwise_lanes:
            add_with_own_reset(m, depthwise=(depthwise := DepthwiseEngine(config)))
            for source, sink in (
                (table.depthwise_multiply, depthwise.multiply_jobs),
                (table.depthwise_output, depthwise.output_jobs),
                (weight_loader.depthwise, depthwise.constants),
                (depthwise.reads, scratchpad.reads[2]),
                (depthwise.writes, scratchpad.writes[2]),
            ):
                wiring.connect(m, source, sink)
            commits = merge_commits(m, commits, _commits(m, depthwise.multiply_jobs), multiply.busy)
        wiring.connect(m, commits, wiring.flipped(self.commits))
        return m

    def _request_table(self, m: Module, reader: Reader) -> None:
        asked, length = Signal(), self.settings.table_length
        m.d.sync += [
            asked.eq(asked | reader.requests.ready),
            reader.requests.valid.eq(length.any() & ~asked & ~reader.requests.ready),
        ]
        table_bytes = length.shift_left(exact_log2(DESCRIPTOR_BYTES))
        m.d.comb += [
            reader.window.start.eq(self.settings.table_address),
            reader.window.end.eq(-DESCRIPTOR_BYTES),
            reader.requests.payload.length.eq(register(m, table_bytes - 1)),
        ]

    def _report(
        self,
        m: Module,
        table: Dispatcher,
        masters: list[tuple[int, wiring.PureInterface]],
        computes: Value,
    ) -> None:
        state, states = self.state, [each for _, each in masters]
        halt = register(m, state.halt)
        m.d.comb += [each.halt.eq(halt) for each in states]

        # Later assignments win: a fault before a transfer that is under way, before one that waits.
        engine = Signal(KIND_BITS)
        for kind in Kind:
            with m.If(table.pending[kind.name]):
                m.d.comb += engine.eq(kind)
        for kind in (Kind.CONV, Kind.DEPTHWISE, Kind.WEIGHTS, Kind.LOAD, Kind.STORE):
            with m.If(table.pending[kind.name] & ~table.held[kind.name]):
                m.d.comb += engine.eq(kind)
        for owner, faulty in [(0, table.illegal), *((o, s.refused | s.failed) for o, s in masters)]:
            with m.If(faulty):
                m.d.comb += engine.eq(owner)

        counts = [table.progress[kind.name] for kind in Kind]
        m.d.sync += [
            state.quiet.eq(Cat(each.quiet for each in states).all()),
            state.moves.eq(Cat(each.moves for each in states).any() | computes),
            state.finished.eq(table.finished),
            state.causes.READ_ERROR.eq(Cat(each.failed for each in states[:-1]).any()),
            state.causes.WRITE_ERROR.eq(states[-1].failed),
            state.causes.DESCRIPTOR_ERROR.eq(table.illegal),
            state.causes.WINDOW_ERROR.eq(Cat(each.refused for each in states).any()),
            state.fault_source.engine.eq(engine),
            self.retired.eq(sum(register(m, sum(pair)) for pair in pair_up(counts))),
        ]
        earlier = Array(register(m, count) for count in (table.dispatched, *counts))
        m.d.comb += state.fault_source.count.eq(earlier[state.fault_source.engine])

    def _observe_array(self, m: Module, table: Dispatcher, multiply: Multiply) -> None:
        awaits, pending = table.conv_awaits, table.pending
        idle = ~pending.CONV & (~pending.DEPTHWISE | table.held.DEPTHWISE)
        m.d.sync += self.activity.eq(Counter.GATHER_STALL)
        for condition, activity in (
            (idle | awaits.LOAD | awaits.STORE, Counter.DATA_STALL),
            (awaits.WEIGHTS, Counter.WEIGHT_STALL),
            (multiply.blocked, Counter.DRAIN_STALL),
            (multiply.busy, Counter.BUSY),
        ):
            with m.If(condition):
                m.d.sync += self.activity.eq(activity)


def _commits(m: Module, jobs: stream.Interface) -> stream.Interface:
    """Returns a commit to the layer counters for each descriptor that a stage takes."""
    commits = flow(COMMIT).create()
    m.d.comb += [
        commits.valid.eq(fires(jobs)),
        commits.payload.slot.eq(jobs.payload.layer),
        commits.payload.overwrite.eq(jobs.payload.opens_layer),
    ]
    return commits


def _request(m: Module, jobs: stream.Interface, reader: Reader, window: Value) -> None:
    request_for(m, reader.requests.payload, jobs.payload)
    m.d.comb += [
        reader.window.eq(window),
        reader.requests.valid.eq(jobs.valid),
        jobs.ready.eq(reader.requests.ready),
    ]
