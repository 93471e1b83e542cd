"""Turns the words of activation tables into their entries."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import add_or_subtract, broadcast, delay, register
from hw.lib.streams import flow
from hw.spec.config import Config
from hw.spec.descriptors import TABLE_WORDS
from hw.spec.tables import DIFFERENCES, HEADER_WORDS


class TableUnpacker(wiring.Component):
    """Adds up the differences of packed tables, which `hw.spec.tables` describes.

    Latency is `latency` cycles, and throughput is one entry in each cycle.

    Members:
        packed: If low, each word is an entry as it is. It must hold until the last entry is out.
        i: The words of one block's tables after another's.
        ends_block: Pulses as a block's last word is taken.
        o: The entries, each for all channels.
    """

    latency = 3

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "packed": In(1),
                "i": In(stream.Signature(layouts.word(config))),
                "ends_block": Out(1),
                "o": Out(flow(layouts.word(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        begun = Signal()
        in_header = self.packed & ~begun
        header = Loop(m, HEADER_WORDS - 1, self.i.valid & in_header)
        entry = Loop(m, TABLE_WORDS - 1, self.i.valid & ~in_header)
        with m.If(header.done | entry.done):
            m.d.sync += begun.eq(header.done)
        high_half = entry.index[0]
        m.d.comb += [
            # It is ready while it waits, so that a reader can report a fault.
            self.i.ready.eq(~begun | high_half | ~self.i.valid),
            self.ends_block.eq(entry.done),
            self.o.valid.eq(delay(m, entry.advance, self.latency)),
        ]

        users, held = len(self.i.payload), register(m, self.i.payload, keep=True)
        differs, highs = (broadcast(m, c, users=users, loads_each=8) for c in (begun, high_half))
        adds, takes = (
            broadcast(m, register(m, c), users=users, loads_each=8) for c in (begun, self.i.valid)
        )
        for channel, (byte, result) in enumerate(zip(held, self.o.payload, strict=True)):
            half = byte.word_select(highs[channel], 4)
            difference = Cat(half, (half >= DIFFERENCES.stop).replicate(4))
            addend = register(m, Mux(differs[channel], difference, byte))
            code = Signal(8, reset_less=True)
            with m.If(takes[channel]):
                m.d.sync += code.eq(add_or_subtract(addend, Mux(adds[channel], code, 0), 8))
            m.d.comb += result.eq(code)
        return m
