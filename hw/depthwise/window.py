"""The sliding window of the depthwise engine."""

from amaranth import Cat, Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import private_register, register
from hw.lib.ram import Ram
from hw.spec.config import Config
from hw.spec.depthwise import HISTORY_STEPS, ROW_TAPS

#: A wider memory would be too great a load for its address.
_BITS_PER_RAM = 192


class Window(wiring.Component):
    """Puts the words of the two items before a bundle in front of the bundle's own.

    Those two came with the same step of the bundle before, so neighbouring items share their reads.

    Latency is 2 cycles, and throughput is one step in each cycle.

    Members:
        valid: `step` and `i` hold a step.
        step: Its index within the bundle, over all output blocks.
        i: The word of each lane.
        o: The words of consecutive items, of which the last are those of `i`.
    """

    latency = 2

    def __init__(self, config: Config) -> None:
        lanes, word = config.array.depthwise_lanes, layouts.vector(config, 8)
        super().__init__(
            {
                "valid": In(1),
                "step": In(range(HISTORY_STEPS)),
                "i": In(data.ArrayLayout(word, lanes)),
                "o": Out(data.ArrayLayout(word, lanes + ROW_TAPS - 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        newest = register(m, self.i.as_value(), keep=True)
        bits = len(self.o.as_value()) - len(newest)
        rams = [
            Ram(min(_BITS_PER_RAM, bits - start), depth=HISTORY_STEPS, style="distributed",
                registered=False)
            for start in range(0, bits, _BITS_PER_RAM)
        ]  # fmt: skip
        window = Cat(*(ram.read.data for ram in rams), newest)
        for index, ram in enumerate(rams):
            m.submodules[f"earlier{index}"] = ram
            m.d.comb += [
                ram.read.addr.eq(private_register(m, self.step, name="read_step")),
                ram.write.addr.eq(private_register(m, self.step, name="write_step")),
                ram.write.en.eq(private_register(m, self.valid, name="valid")),
            ]
        m.d.comb += [
            Cat(ram.write.data for ram in rams).eq(window[-bits:]),
            self.o.eq(register(m, window, keep=True)),
        ]
        return m
