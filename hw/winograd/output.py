"""The output transform unit."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import broadcast, delay, register, select
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config
from hw.spec.winograd import TRANSFORMS, Algorithm
from hw.winograd.output_pass import CHAINS, OutputPass, places
from hw.winograd.transpose import channel_memories


def sum_order(algorithm: Algorithm) -> list[int]:
    """Returns an item's positions in the order in which the output transform takes them."""
    if algorithm == Algorithm.DIRECT:
        return [0]
    span = algorithm.span
    pairs = ((line, pair) for line in range(span) for pair in places(algorithm, line))
    return [line * span + place for line, pair in pairs for place in pair]


class OutputTransform(wiring.Component):
    """Transforms 4x4 or 6x6 sums into 2x2 or 4x4 pixels, which still have their gain.

    Latency is `latency.tile_transform("output", algorithm)`, from a tile's last pair to its first
    pixel. Throughput is one pair in each cycle. Under `Algorithm.DIRECT`, the first sum of each
    transfer passes at once, through a multiplexer that fits the LUTs of the adder after it.

    Members:
        algorithm: It may change only when the unit is empty, and a cycle or more before `i.valid`.
        i: Each tile's sums in `sum_order`, in pairs, with no gaps within a line.
        o: Its pixels, column by column. In both streams, `valid` comes `lead` cycles early.
    """

    lead = latency.BIAS_READ

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "algorithm": In(2),
                "i": In(flow(data.ArrayLayout(layouts.sums(config), config.sums_per_entry))),
                "o": Out(flow(layouts.sums(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if not self._config.winograd:
            m.d.comb += [self.o.valid.eq(self.i.valid), self.o.payload.eq(self.i.payload[0])]
            return m

        m.submodules.rows = rows = OutputPass(self._config)
        m.submodules.columns = columns = OutputPass(self._config)
        algorithm = register(m, self.algorithm)
        direct = algorithm == Algorithm.DIRECT
        m.d.comb += [
            rows.algorithm.eq(algorithm),
            columns.algorithm.eq(algorithm),
            rows.i.valid.eq(delay(m, self.i.valid & ~direct, self.lead - 1, keep=True)),
            rows.i.payload.eq(self.i.payload),
        ]
        self._transpose(m, algorithm, rows, columns)
        emitting, pixels = self._in_order(m, algorithm, columns)
        m.d.comb += [
            self.o.valid.eq(self.i.valid & direct | emitting),
            self.o.payload.eq(select(m, direct, pixels, self.i.payload[0])),
        ]
        return m

    def _transpose(
        self, m: Module, algorithm: Value, rows: OutputPass, columns: OutputPass
    ) -> None:
        """Gives each chain a memory for its results, which the same chain of `columns` reads.

        An address is whether the result is of the ends, its line, and one of two pages.
        """
        far = delay(m, rows.ends_line, rows.latency - 1, keep=True)
        ends = register(m, far)
        line = Loop(m, layouts.per_algorithm(algorithm, lambda a: a.span - 1), ends)
        written = Cat(ends, line.index, Loop(m, 1, line.done).index)

        # A column takes a cycle for each of its pixels, though it may have fewer pairs.
        final, reading = layouts.per_algorithm(algorithm, lambda a: a.tile - 1), Signal()
        beat = Loop(m, final, reading)
        column = Loop(m, final, beat.done)
        page = Loop(m, 1, column.done)
        pairs = layouts.per_algorithm(algorithm, lambda a: a.line_entries)
        m.d.sync += [
            reading.eq(line.done | reading & ~column.done),
            columns.i.valid.eq(reading & (beat.index < pairs)),
        ]
        for chain in range(CHAINS):
            source = Signal.like(line.index)
            for each, wanted, index, at in _sources(chain):
                now = (algorithm == each) & (column.index == wanted) & (beat.index == index)
                with m.If(now):
                    m.d.comb += source.eq(at)
            read = Cat(column.first | column.last, source, page.index)
            results = channel_memories(m, f"chain{chain}", rows.o[chain], far | ends, written, read)
            m.d.comb += columns.i.payload[chain].eq(Cat(results))

    def _in_order(self, m: Module, algorithm: Value, columns: OutputPass) -> tuple[Value, Value]:
        """Returns a column's pixels one by one, and before them the `valid` that announces each."""
        emitting = Signal()
        pixel = Loop(m, layouts.per_algorithm(algorithm, lambda a: a.tile - 1), emitting)
        column = Loop(m, CHAINS - 1, pixel.done)
        m.d.sync += emitting.eq(columns.ends_line | emitting & ~pixel.last)

        # Pixels 1 and 2 come before pixel 0, and wait here. Pixel 3 then takes pixel 1's place.
        far = delay(m, columns.ends_line, columns.latency - 1, keep=True)
        results = [value for chain in columns.o for value in chain]
        takes = broadcast(m, far | delay(m, far, 3), users=len(results), loads_each=SUM_BITS)
        waiting = Signal.like(columns.o, reset_less=True)
        for index, (result, take) in enumerate(zip(results, takes, strict=True)):
            with m.If(take):
                m.d.sync += waiting.as_value().word_select(index, SUM_BITS).eq(result)

        waited = (algorithm == Algorithm.WINOGRAD4) & ~pixel.first
        choice = delay(m, Cat(pixel.index[0] ^ column.index, waited), self.lead - 2, keep=True)
        return emitting, register(m, select(m, choice, *columns.o, *waiting), name="pixel")


def _sources(chain: int) -> list[tuple[Algorithm, int, int, int]]:
    """Lists each algorithm, column and transfer, with the line that `chain` then reads."""
    return [
        (algorithm, column, index, pair[chain])
        for algorithm in TRANSFORMS
        for column in range(algorithm.tile)
        for index, pair in enumerate(places(algorithm, column))
    ]
