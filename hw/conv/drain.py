"""The third stage of a convolution: from the ring of results through the output transform."""

from amaranth import Module, Signal
from amaranth.hdl import ValueLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import final_position, item_loops
from hw.conv.output import OutputStage
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import delay
from hw.lib.streams import Work
from hw.pe.results import result_port
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.descriptors import Conv
from hw.winograd.tile import OutputTransform

_OUTPUT_PORTS = ("table", "scales", "biases", "writes")


class ResultReader:
    """The loops that read a job's sums from a result ring, one lane at a time.

    A sum is chosen in each cycle of `advance`, which needs `room`. It comes `latency` cycles later.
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
        final = final_position(m, job) | job.product
        half = Loop(m, job.wide, self.advance)
        self.position = position = Loop(m, final, half.done)
        lane, self.block, bundle = item_loops(
            m, config, job, position.done, final_block=job.output_blocks
        )
        self.lane = lane
        self.work.until(bundle.done)

        # The first lane waits for each entry to be stored, and the last one releases it.
        bits = config.result_depth.bit_length()
        unread = tally(m, bits, up=results.stored, down=half.done & lane.first)
        m.d.comb += self.advance.eq(self.work.active & room & (unread.any() | ~lane.first))
        m.d.sync += results.release.eq(half.done & lane.last)

        item_start = Signal.like(results.address)
        with m.If(lane.done):
            m.d.sync += item_start.eq(item_start + final + 1)
        m.d.sync += [results.address.eq(item_start + position.index), results.lane.eq(lane.index)]


class Drain(wiring.Component):
    """Reads sums from the result ring, and passes them through the output transform and stage.

    It reads one lane at a time, so one output stage serves all lanes. For a 16-bit output it
    reads each vector twice, as the output stage then needs two cycles.

    A vector reaches the transform `1 + latency.RESULT_READ` cycles after it is chosen. Throughput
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
                "results": Out(result_port(config)),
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
            transform.i.valid.eq(delay(m, read.advance, read.latency)),
            transform.i.payload.eq(results.sums),
            output.job.eq(job),
            self.jobs.ready.eq(output.finished),
        ]
        return m
