"""The scratchpad as its users see it."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In

from hw import layouts
from hw.lib.pipeline import register, select
from hw.scratchpad.banks import Bank
from hw.scratchpad.reads import Reads
from hw.spec.config import Config


class Scratchpad(wiring.Component):
    """The activation memory. Consecutive words lie in consecutive banks.

    Each bank reads one word and writes one in each cycle. `Reads` gives the latency and throughput
    of reads, and a write takes three cycles.

    Members:
        reads: The ports of its `readers`, in order of priority; see `layouts.read_port`.
        writes: The same for its `writers`. One waits only while an earlier one writes to the same
            bank, so the first is always ready.
    """

    def __init__(self, config: Config, *, readers: int, writers: int) -> None:
        self._config = config
        super().__init__(
            {
                "reads": In(layouts.read_port(config)).array(readers),
                "writes": In(stream.Signature(layouts.scratchpad_write(config))).array(writers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reads = reads = Reads(self._config, clients=len(self.reads))
        for mine, theirs in zip(self.reads, reads.clients, strict=True):
            wiring.connect(m, wiring.flipped(mine), theirs)

        for index, each in enumerate(self.writes):
            ahead = (w.valid & (w.payload.bank == each.payload.bank) for w in self.writes[:index])
            m.d.comb += each.ready.eq(~Cat(ahead).any())
        offered = [register(m, Cat(w.payload.data, w.payload.address)) for w in self.writes]

        for index, (address, word) in enumerate(zip(reads.addresses, reads.words, strict=True)):
            m.submodules[f"bank{index}"] = bank = Bank(self._config)
            asks = Cat(each.valid & (each.payload.bank == index) for each in self.writes)
            writer = Signal(range(len(asks)), init=len(asks) - 1)
            for earlier in reversed(range(len(asks) - 1)):
                with m.If(asks[earlier]):
                    m.d.comb += writer.eq(earlier)
            m.d.comb += [
                bank.writes.valid.eq(register(m, asks.any())),
                bank.writes.payload.eq(select(m, writer, *offered)),
                bank.address.eq(address),
                word.eq(bank.word),
            ]
        return m
