"""The third stage of a convolution: from the ring of results through the output transform."""

from amaranth import Const, Module, Mux, Signal
from amaranth.hdl import ValueLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import item_loops
from hw.conv.output import OutputStage
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import delay, register
from hw.lib.streams import Work
from hw.pe.results import result_port
from hw.spec import latency
from hw.spec.config import RESULT_ENTRIES, Config
from hw.spec.descriptors import Conv
from hw.spec.winograd import Algorithm
from hw.winograd.output import OutputTransform

_OUTPUT_PORTS = ("table", "scales", "biases", "writes")


class ResultReader:
    """The loops that read a job's sums from a result ring, one lane at a time.

    An item is one line of one entry, two such lines in a product, or the lines of a Winograd tile.
    A line starts only when it is whole, and then has no gaps as long as there is `room`. An entry
    is chosen in each cycle of `advance`, and comes `latency` cycles later.
    """

    latency = 1 + latency.RESULT_READ

    def __init__(
        self,
        m: Module,
        config: Config,
        jobs: stream.Interface,
        results: wiring.PureInterface,
        *,
        room: ValueLike = 1,
    ) -> None:
        job, self.work, self.advance = jobs.payload, Work(m, jobs), Signal()
        # A ring of single sums serves no Winograd, and then these are constants.
        algorithm = job.algorithm if len(results.sums) > 1 else Const(Algorithm.DIRECT)
        final_entry, final_line = (
            register(m, layouts.per_algorithm(algorithm, constant), name="final")
            for constant in (lambda a: a.line_entries - 1, lambda a: a.span - 1)
        )
        half = Loop(m, job.wide, self.advance)
        entry = Loop(m, final_entry, half.done)
        self.line = line = Loop(m, final_line | job.product, entry.done)
        lane, self.block, bundle = item_loops(
            m, config, job, line.done, final_block=job.output_blocks
        )
        self.lane = lane
        self.work.until(bundle.done)

        # The first lane waits for each line to be stored, and the last one releases its entries.
        bits = RESULT_ENTRIES.bit_length()
        unread = tally(m, bits, up=results.stored, down=half.done & lane.first)
        waits = lane.first & entry.first & (unread <= final_entry)
        m.d.comb += self.advance.eq(self.work.active & room & ~waits)
        m.d.sync += results.release.eq(half.done & lane.last)

        address, item_start = Signal.like(results.address), Signal.like(results.address)
        with m.If(half.done):
            m.d.sync += address.eq(Mux(line.done & ~lane.last, item_start, address + 1))
        with m.If(lane.done):
            m.d.sync += item_start.eq(address + 1)
        m.d.sync += [results.address.eq(address), results.lane.eq(lane.index)]


class Drain(wiring.Component):
    """Reads sums from the result ring, and passes them through the output transform and stage.

    It reads one lane at a time, so one output stage serves all lanes. For a 16-bit output it
    reads each vector twice, as the output stage then needs two cycles.

    An entry reaches the transform `1 + latency.RESULT_READ` cycles after it is chosen. Throughput
    is one read in each cycle.

    Members:
        jobs: `Conv` descriptors. Each is taken when its last word has been written.
        results: The read port of the multiply stage's result ring.
        table, scales, biases, writes: As for `OutputStage`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._output = OutputStage(config)
        shared = self._output.signature.members
        super().__init__(
            {
                "jobs": In(layouts.jobs(Conv)),
                "results": Out(result_port(config, width=config.sums_per_entry)),
                **{name: shared[name] for name in _OUTPUT_PORTS},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, results = self.jobs.payload, self.results
        read = ResultReader(m, self._config, self.jobs, results)

        m.submodules.transform = transform = OutputTransform(self._config)
        m.submodules.output = output = self._output
        wiring.connect(m, transform.o, output.i)
        for name in _OUTPUT_PORTS:
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(output, name))
        m.d.comb += [
            transform.algorithm.eq(job.algorithm),
            transform.i.valid.eq(delay(m, read.advance, read.latency - transform.lead)),
            transform.i.payload.eq(results.sums),
            output.job.eq(job),
            self.jobs.ready.eq(output.finished),
        ]
        return m
