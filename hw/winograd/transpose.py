"""The corner turn between the two passes of a Winograd transform."""

from functools import partial
from math import prod

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.layouts import per_algorithm
from hw.lib.loops import Loop
from hw.lib.pipeline import broadcast, delay, register
from hw.lib.ram import Ram
from hw.lib.streams import flow
from hw.spec import latency
from hw.spec.winograd import Algorithm, Matrix
from hw.winograd.line import line_sizes


class Transpose(wiring.Component):
    """Transposes tiles in place: each value is written where the last tile's was just read.

    So a tile of `n` values needs only `n` entries. Value `k` lies at `k * stride` modulo `n - 1`,
    and each tile's stride is the last one's times the number of columns. If the tile has fewer rows
    than columns, writes could overtake reads, so tiles then alternate between two pages.

    Latency is `latency.TRANSPOSE`, from a tile's last value in to its first out. Throughput is one
    value in each cycle; columns leave no faster than the second pass can take them.

    Members:
        algorithm: Sets the tile's size.
        i: Each tile's values, row by row. `valid` comes a cycle before each.
        o: The same, column by column.
    """

    latency = latency.TRANSPOSE

    def __init__(self, matrices: dict[Algorithm, Matrix], layout: data.ArrayLayout) -> None:
        self._matrices = matrices
        super().__init__({"algorithm": In(2), "i": In(flow(layout)), "o": Out(flow(layout))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes = {algorithm: line_sizes(self._matrices, algorithm) for algorithm in Algorithm}
        final_row = per_algorithm(self.algorithm, lambda a: sizes[a][0] - 1)
        final_column = per_algorithm(self.algorithm, lambda a: sizes[a][1] - 1)
        final_beat = per_algorithm(self.algorithm, lambda a: max(sizes[a]) - 1)

        write_column = Loop(m, final_column, self.i.valid)
        write_row = Loop(m, final_row, write_column.done)

        reading = Signal()
        beat = Loop(m, final_beat, reading)
        read_column = Loop(m, final_column, beat.done)
        m.d.sync += reading.eq(write_row.done | reading & ~read_column.done)
        reads = reading & (beat.index <= final_row)
        m.d.comb += self.o.valid.eq(delay(m, reads, self.latency - 1))

        # One stride serves the tile that is being written and the one that is being read.
        final = per_algorithm(self.algorithm, lambda a: prod(sizes[a]) - 1)
        stride, next_stride = Signal(len(final), init=1), Signal(len(final), reset_less=True)
        write_address = _walk(m, stride, final, advance=self.i.valid)
        read_address = _walk(m, stride, final, advance=reads)
        with m.If((write_row.index == 1) & write_column.first):
            m.d.sync += next_stride.eq(write_address)
        with m.If(self.algorithm != register(m, self.algorithm)):
            m.d.sync += stride.eq(1)
        with m.Elif(write_row.done):
            m.d.sync += stride.eq(next_stride)
        if any(rows < columns for rows, columns in sizes.values()):
            write_address = Cat(write_address, Loop(m, 1, write_row.done).index)
            read_address = Cat(read_address, Loop(m, 1, read_column.done).index)

        results = channel_memories(
            m, "pages", self.i.payload, self.i.valid, write_address, read_address
        )
        m.d.comb += self.o.payload.eq(Cat(results))
        return m


def channel_memories(
    m: Module, name: str, values: data.View, writes: Value, written: Value, read: Value
) -> list[Value]:
    """Returns what a memory of LUTs for each of `values` holds at `read`, two cycles later.

    `writes` and the address `written` come a cycle before `values`.
    """
    copies = partial(broadcast, m, users=len(values))
    bits, results = len(values[0]), []
    enables, write_addresses = (copies(each, loads_each=bits) for each in (writes, written))
    read_addresses = copies(read, loads_each=2 * bits)
    for channel, value in enumerate(values):
        ram = Ram(value.shape(), depth=1 << len(written), style="distributed")
        m.submodules[f"{name}_{channel}"] = ram
        m.d.comb += [
            ram.write.en.eq(enables[channel]),
            ram.write.addr.eq(write_addresses[channel]),
            ram.write.data.eq(value),
            ram.read.addr.eq(read_addresses[channel]),
        ]
        results.append(ram.read.data)
    return results


def _walk(m: Module, stride: Value, final: Value, *, advance: Value) -> Value:
    """Returns `k * stride` modulo `final` after `k` advances, but `final` itself for the last."""
    address = Signal(len(final))
    moved = address + stride
    with m.If(advance):
        m.d.sync += address.eq(Mux(address == final, 0, Mux(moved > final, moved - final, moved)))
    return address
