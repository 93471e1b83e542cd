"""Rescaling, ReLU and global average pooling, as `hw.spec.arithmetic` defines them."""

from amaranth import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.phase import Phases
from hw.lib.pipeline import broadcast, delay, register, select
from hw.lib.ram import Ram
from hw.pe.dsp import Operands, sum_of_products
from hw.spec import latency
from hw.spec.arithmetic import FRACTION_BITS, MULTIPLIER_BITS, RESCALE_INPUT_BITS, SHIFTS
from hw.spec.config import Config
from hw.spec.descriptors import OUTPUT_BLOCK_BITS

_FACTOR = signed(MULTIPLIER_BITS + 1)
_TOTAL_BITS = RESCALE_INPUT_BITS + _FACTOR.width

#: The two 32-bit values of a channel's scale entry, as the weight loader stores them.
SCALE = data.FlexibleLayout(
    64,
    {
        "multiplier": data.Field(MULTIPLIER_BITS, 0),
        "shift": data.Field(range(len(SHIFTS)), MULTIPLIER_BITS),
        "negative_multiplier": data.Field(_FACTOR, 32),
    },
)

#: What travels through the pipeline beside each vector.
RESCALE_TAG = data.StructLayout(
    {
        "valid": 1,
        "block": OUTPUT_BLOCK_BITS,
        "half": 1,  # Which word of a wide output, or which factor of a product.
        "continues": 1,  # Add to the sum so far for this block and half.
    }
)


class Rescale(wiring.Component):
    """Computes `clip(round(i * multiplier >> shift) + zero_point)` in each channel.

    Each channel has a DSP, or shares one that runs in the array's clock. A `plain` unit ignores
    `wide` and `average`.

    Latency is `latency.RESCALE`, plus `latency.SHARED_RESCALER` with shared DSPs. Throughput is one
    vector in each cycle.

    Members:
        relu: Negative sums become zero.
        wide: Codes have 16 bits, and `tag.half` chooses which half of the channels `o` holds.
        average: Scaled values add up across pixels, where `tag.continues` says so.
        product: The first vector of each pair is the multiplier of the second.
        zero_point: The output's zero point.
        tag: What `i` belongs to.
        i: A vector of sums with their biases.
        scales: Each channel's multipliers and shift, in the same cycle as `i`.
        o: A word of codes.
    """

    def __init__(self, config: Config, *, plain: bool = False) -> None:
        self._plain, self._sharing = plain, config.channels_per_rescaler
        self._extra = latency.SHARED_RESCALER if self._sharing > 1 else 0
        self.latency = latency.RESCALE + self._extra
        super().__init__(
            {
                "relu": In(1),
                "wide": In(1),
                "average": In(1),
                "product": In(1),
                "zero_point": In(8),
                "tag": In(RESCALE_TAG),
                "i": In(layouts.vector(config, RESCALE_INPUT_BITS)),
                "scales": In(data.ArrayLayout(SCALE, config.array.channels)),
                "o": Out(layouts.word(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The cycles that the methods name leave out those that sharing adds.
        tags = [delay(m, self.tag, self._extra)]
        for _ in range(latency.RESCALE - 2):
            tags.append(register(m, tags[-1], name="tag"))

        codes = []
        for total in self._accumulate(m, self._multiply(m, platform), tags):
            overflows = total[FRACTION_BITS + 8 : -1].any()
            code = total[FRACTION_BITS - 8 : FRACTION_BITS + 8] | overflows.replicate(16)
            codes.append(register(m, Mux(total[-1], 0, code), name="code"))

        narrow = Cat(code[8:] for code in codes)
        halves = (Cat(codes).word_select(half, len(narrow)) for half in range(2))
        word = narrow if self._plain else select(m, Cat(tags[6].half, ~self.wide), *halves, narrow)
        m.d.comb += self.o.eq(register(m, word))
        return m

    def _multiply(self, m: Module, platform: object) -> list[Signal]:
        """Multiplies and shifts, in cycles 0 to 4."""
        users, loads = len(self.i), _FACTOR.width
        relus, products, keeps = (
            broadcast(m, control, users=users, loads_each=loads)
            for control in (
                self.relu,
                self.product,
                self.product & (self.tag.half | ~self.tag.valid),
            )
        )
        values, factors = [], []
        for value, scale, relu, product, keep in zip(
            self.i, self.scales, relus, products, keeps, strict=True
        ):
            negative = Mux(relu, 0, scale.negative_multiplier)
            offered, factor = Signal(_FACTOR, reset_less=True), Signal(_FACTOR, reset_less=True)
            m.d.sync += offered.eq(Mux(product, value, Mux(value[-1], negative, scale.multiplier)))
            with m.If(~keep):
                m.d.sync += factor.eq(offered)
            values.append(delay(m, value, 2, keep=self._sharing > 1))
            factors.append(factor)

        if self._sharing > 1:
            results = _shared_products(m, platform, values, factors)
        else:
            results = [delay(m, a * b, 2) for a, b in zip(values, factors, strict=True)]
        scaled = []
        for result, scale in zip(results, self.scales, strict=True):
            shifted = Array(result.shift_right(shift) for shift in SHIFTS)
            choice = delay(m, scale.shift, 4 + self._extra)
            scaled.append(register(m, shifted[choice], name="scaled"))
        return scaled

    def _accumulate(self, m: Module, scaled: list[Signal], tags: list[data.View]) -> list[Signal]:
        """Adds, in cycle 5, either an average's sum so far or the zero point and the rounding."""
        zero_point = register(m, self.zero_point).shift_left(FRACTION_BITS)
        if self._plain:
            start = zero_point | 1 << FRACTION_BITS - 1
            return [register(m, (each + start)[:_TOTAL_BITS], name="total") for each in scaled]

        half = Mux(self.wide, 1 << FRACTION_BITS - 9, 1 << FRACTION_BITS - 1)
        start = zero_point | register(m, half)
        users = len(scaled)
        read_slot, write_slot = (Cat(tag.half, tag.block) for tag in (tags[3], tags[4]))
        read_slots = broadcast(m, read_slot, users=users, loads_each=_TOTAL_BITS // 2 + 4)
        write_slots = broadcast(m, write_slot, users=users, loads_each=_TOTAL_BITS // 5)
        continues = broadcast(m, tags[3].continues, users=users, loads_each=_TOTAL_BITS)
        # The sum of the vector just before is not yet in memory.
        same_slot = tags[4].valid & (read_slot == write_slot)
        follows = broadcast(m, same_slot, users=users, loads_each=_TOTAL_BITS)
        keeps = broadcast(m, tags[4].valid & self.average, users=users, loads_each=_TOTAL_BITS // 5)

        totals = []
        for channel, value in enumerate(scaled):
            m.submodules[f"so_far{channel}"] = so_far = Ram(
                signed(_TOTAL_BITS),
                depth=1 << len(read_slot),
                style="distributed",
                registered=False,
            )
            addend = Signal(signed(_TOTAL_BITS), reset_less=True)
            total = (value + addend)[:_TOTAL_BITS]
            earlier = Mux(follows[channel], total, so_far.read.data)
            m.d.sync += addend.eq(Mux(continues[channel], earlier, start))
            m.d.comb += [
                so_far.read.addr.eq(read_slots[channel]),
                so_far.write.en.eq(keeps[channel]),
                so_far.write.addr.eq(write_slots[channel]),
                so_far.write.data.eq(total),
            ]
            totals.append(register(m, total, name="total"))
        return totals


def _shared_products(
    m: Module, platform: object, values: list[Signal], factors: list[Signal]
) -> list[Value]:
    """Returns each product four core cycles later, from a DSP for each two channels."""
    phases = Phases(m, ratio=2)
    products: list[Value] = []
    for first in range(0, len(values), 2):
        operands = (
            delay(m, phases.alternate(each[first : first + 2]), 2, domain=phases.domain, keep=True)
            for each in (values, factors)
        )
        both = sum_of_products(m, platform, [Operands(*operands)], phases.domain)[:_TOTAL_BITS]
        in_turn = register(m, both, domain=phases.domain), both
        products += [register(m, each, name="product").as_signed() for each in in_turn]
    return products
