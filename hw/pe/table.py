"""Pointwise activations by lookup."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import broadcast, register
from hw.lib.ram import Ram
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.config import Config, table_style
from hw.spec.descriptors import TABLE_WORDS


class ActivationTable(wiring.Component):
    """Computes `o[c] = table[slot][c][i[c]]`. A slot has 256 codes for each channel of a block.

    Latency is `latency.ACTIVATION_TABLE`, and throughput is one word in each cycle.

    Members:
        entries: Writes from the weight loader: one code's entry in every channel.
        slot: The slot to use, one cycle before `i`.
        enabled: If low, codes pass unchanged.
        void: The word is pooling's padding, and becomes zero so that no maximum takes it.
        i, o: Words of codes, before and after.
    """

    latency = latency.ACTIVATION_TABLE

    def __init__(self, config: Config) -> None:
        self._slots = config.buffers.table_blocks
        super().__init__(
            {
                "entries": In(flow(layouts.table_write(config))),
                "slot": In(range(self._slots)),
                "enabled": In(1),
                "void": In(1),
                "i": In(layouts.word(config)),
                "o": Out(layouts.word(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        users, entry = len(self.i), self.entries.payload
        writes = broadcast(m, self.entries.valid, users=users, loads_each=24)
        entries = broadcast(m, entry.address, users=users, loads_each=24)
        enableds = broadcast(m, self.enabled, users=users, loads_each=8)
        voids = broadcast(m, self.void, users=users, loads_each=8)
        slot, style = register(m, self.slot), table_style(self._slots)
        for channel, code in enumerate(self.i):
            ram = Ram(8, depth=self._slots * TABLE_WORDS, style=style, registered=style == "block")
            m.submodules[f"entries{channel}"] = ram
            address = Cat(code, slot)
            held = register(m, address, keep=True)
            result = Mux(voids[channel], 0, Mux(enableds[channel], ram.read.data, held[:8]))
            m.d.comb += [
                ram.read.addr.eq(address if style == "block" else held),
                ram.write.en.eq(writes[channel]),
                ram.write.addr.eq(entries[channel]),
                ram.write.data.eq(register(m, entry.data[channel])),
                self.o[channel].eq(register(m, result)),
            ]
        return m
