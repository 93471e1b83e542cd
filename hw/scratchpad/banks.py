"""One bank of the scratchpad, and which bank an address lies in."""

from amaranth import Array, Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from hw import layouts
from hw.lib.pipeline import register, select
from hw.lib.ram import BITS_PER_ENABLE, SplitRam
from hw.lib.streams import flow
from hw.spec.config import PIECE_WORDS, Config
from hw.spec.descriptors import ADDRESS_BITS

_LUT_INPUTS = 6


def _lookup(index: Value, table: list[int]) -> Value:
    return Value.cast(Array(Const(each, range(max(table) + 1)) for each in table)[index])


def bank_of(config: Config, address: Value) -> Value:
    """Returns `address % banks`, as a few levels of LUTs and with no divider."""
    banks = config.array.banks
    if banks == 1:
        return Const(0, 0)
    # Each bit stands for a remainder. A LUT adds up six of them, which leaves fewer bits.
    terms = [(bit, pow(2, place, banks)) for place, bit in enumerate(address)]
    while True:
        bits, worth = zip(*terms[:_LUT_INPUTS], strict=True)
        sums = [
            sum(each for place, each in enumerate(worth) if pattern >> place & 1) % banks
            for pattern in range(1 << len(bits))
        ]
        remainder = _lookup(Cat(bits), sums)
        if len(terms) <= _LUT_INPUTS:
            return remainder
        terms = terms[_LUT_INPUTS:] + [(bit, 1 << place) for place, bit in enumerate(remainder)]


class Bank(wiring.Component):
    """The words of the scratchpad whose addresses leave one remainder.

    It is made of the memories in `Config.bank_pieces`, so that no size wastes block RAM. `word`
    follows `address` by two cycles, and a write takes two. Throughput is one of each in each cycle.

    Members:
        writes: A word, and its scratchpad address.
        address: The scratchpad address to read.
        word: The word there.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "writes": In(flow(layouts.write(layouts.word(config), ADDRESS_BITS))),
                "address": In(ADDRESS_BITS),
                "word": Out(layouts.word(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, write, words = self._config, register(m, self.writes.payload), []
        written = self._piece(self.writes.payload.address)
        for piece, depth in enumerate(config.bank_pieces):
            bits, style = 8 * config.word_bytes, config.ram_style(depth)
            # At this depth a block RAM is 9 bits wide, and half of one holds up to 4 more.
            rest = bits % BITS_PER_ENABLE if (depth, style) == (PIECE_WORDS, "block") else 0
            ram = SplitRam(m, f"piece{piece}", [(bits - rest, style), (rest, style)], depth=depth)
            m.d.comb += [
                ram.write_enable.eq(register(m, self.writes.valid & (written == piece))),
                ram.write_address.eq(write.address),
                ram.write_data.eq(write.data),
                ram.read_address.eq(self.address),
            ]
            words.append(ram.read_data)
        chosen: Signal = select(m, self._piece(self.address), *words) if words[1:] else words[0]
        m.d.comb += self.word.eq(register(m, chosen, name="word"))
        return m

    def _piece(self, address: Value) -> Value:
        """Returns which of the bank's memories holds `address`."""
        config, low_bits = self._config, exact_log2(PIECE_WORDS)
        high = address[low_bits : max(ceil_log2(config.buffers.scratchpad_words), low_bits)]
        last = len(config.bank_pieces) - 1
        return _lookup(high, [min(n // config.array.banks, last) for n in range(1 << len(high))])
