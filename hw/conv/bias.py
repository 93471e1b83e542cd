"""The bias memory, which also carries partial sums from one descriptor to the next."""

from amaranth import Cat, Module, Mux
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.cursor import PLACE
from hw.lib.pipeline import add_or_subtract, delay, register, select
from hw.lib.ram import SharedRam
from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config
from hw.spec.descriptors import PARAMETER_WORDS, Conv


class AddBias(wiring.Component):
    """Computes `o = i + bias`, and holds the bias memory.

    When a sum is split over several descriptors, a `suspend` job writes `o` back to this memory,
    and a `resume` job adds that partial sum in place of the bias.

    Latency is `latency.ADD_BIAS`, and throughput is one vector in each cycle.

    Members:
        job: The descriptor in progress.
        biases: Writes from the weight loader. They wait while partial sums are written.
        place: What `i` belongs to, `lead` cycles before `i`.
        i: A vector of sums.
        o: The same with its bias.
    """

    lead = latency.BIAS_READ - 1
    latency = latency.ADD_BIAS

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "biases": In(stream.Signature(layouts.bias_write(config))),
                "place": In(PLACE),
                "i": In(layouts.sums(config)),
                "o": Out(layouts.sums(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, place, loaded = self.job, self.place, self.biases.payload
        depth, word = self._config.buffers.bias_words, layouts.word(self._config)
        m.submodules.ram = ram = SharedRam(
            word, parts=PARAMETER_WORDS, depth=depth, style=self._config.ram_style(depth)
        )
        # Partial sums fill the memory from its end downwards, away from the biases.
        partial_address = ~place.serial
        results = self.lead + self.latency
        will_suspend = delay(m, place.valid & job.suspend, results - 1)
        suspends = register(m, will_suspend)
        entering = select(m, will_suspend, Cat([loaded.data] * PARAMETER_WORDS), self.o)
        read_address = Mux(job.resume, partial_address, job.bias_address + place.bias_offset)
        write_address = Mux(suspends, delay(m, partial_address, results), loaded.address)
        enables = Cat(
            suspends | self.biases.valid & (loaded.bank == bank) for bank in range(PARAMETER_WORDS)
        )
        m.d.comb += [
            self.biases.ready.eq(~suspends),
            ram.read.addr.eq(register(m, read_address, name="read_address")),
            ram.write.addr.eq(register(m, write_address, name="write_address")),
            ram.write.en.eq(register(m, enables, name="enables")),
            Cat(ram.inputs).eq(register(m, entering, name="entering")),
        ]
        stored = register(m, Cat(ram.outputs))

        for value, bias, total in zip(self.i, self.i.shape()(stored), self.o, strict=True):
            m.d.comb += total.eq(register(m, add_or_subtract(bias, value, SUM_BITS)))
        return m
