"""Memories with one write port and one read port. The core has no other kind."""

from amaranth import Cat, Module, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream
from amaranth.lib.memory import Memory

from hw.lib.pipeline import broadcast, register

#: A block RAM has a write enable for each byte and its parity bit.
BITS_PER_ENABLE = 9


class Ram(Memory):
    """A memory with one `write` port and one `read` port, in a `style` that Vivado knows.

    That is "distributed", "block" or "ultra". A `transparent` read sees the write of the same
    cycle. Only a distributed memory can do without a `registered` read.
    """

    def __init__(
        self,
        shape: ShapeLike,
        *,
        depth: int,
        style: str,
        registered: bool = True,
        transparent: bool = False,
        granularity: int | None = None,
    ) -> None:
        super().__init__(shape=shape, depth=depth, init=[], attrs={"ram_style": style})
        self.write = self.write_port(granularity=granularity)
        self.read = self.read_port(
            domain="sync" if registered else "comb",
            transparent_for=[self.write] if transparent else [],
        )


class SharedRam(Ram):
    """Holds `parts` values at each address, with a bit of `write.en` for each.

    Separate memories would each round up to whole block RAMs. `inputs` and `outputs` are the parts.
    """

    def __init__(self, shape: ShapeLike, *, parts: int, depth: int, style: str) -> None:
        part = data.FlexibleLayout(
            (bits := Shape.cast(shape).width) + -bits % BITS_PER_ENABLE,
            {"value": data.Field(shape, 0)},
        )
        super().__init__(data.ArrayLayout(part, parts), depth=depth, style=style, granularity=1)
        self.inputs = [each.value for each in self.write.data]
        self.outputs = [each.value for each in self.read.data]


class SplitRam:
    """A `Ram` with a registered read, made of several memories side by side in module `m`.

    `parts` has the bits and the style of each. Synthesis gives one memory one shape of block RAM,
    so a few bits beyond a multiple of that shape's width would cost as much as all of it.
    """

    def __init__(self, m: Module, name: str, parts: list[tuple[int, str]], *, depth: int) -> None:
        rams = [Ram(bits, depth=depth, style=style) for bits, style in parts if bits]
        self.write_enable = Signal()
        self.write_address, self.read_address = Signal(range(depth)), Signal(range(depth))
        self.write_data = Cat(ram.write.data for ram in rams)
        self.read_data = Cat(ram.read.data for ram in rams)
        for index, ram in enumerate(rams):
            m.submodules[f"{name}_{index}"] = ram
            m.d.comb += [
                ram.write.en.eq(self.write_enable),
                ram.write.addr.eq(self.write_address),
                ram.read.addr.eq(self.read_address),
            ]


def banked_rams(
    m: Module, name: str, writes: stream.Interface, *, banks: int, depth: int, style: str
) -> list[Ram]:
    """Returns `banks` memories that store a stream of (`data`, `address`, `bank`) a cycle later."""
    write = writes.payload
    entering = register(m, write.data, name=f"{name}_data")
    # A distributed memory has a cell for every three bits.
    loads = Shape.cast(write.data.shape()).width // 3
    rams = []
    for bank, address in enumerate(broadcast(m, write.address, users=banks, loads_each=loads)):
        m.submodules[f"{name}{bank}"] = ram = Ram(write.data.shape(), depth=depth, style=style)
        m.d.comb += [
            ram.write.en.eq(register(m, writes.valid & (write.bank == bank))),
            ram.write.addr.eq(address),
            ram.write.data.eq(entering),
        ]
        rams.append(ram)
    return rams


def parameter_memory(
    m: Module, name: str, writes: stream.Interface, address: Value, *, parts: int, depth: int
) -> list[Value]:
    """Returns the `parts` of the entry at `address`, two cycles later, from a memory of LUTs.

    `writes` brings one part at a time, as for `banked_rams`.
    """
    rams = banked_rams(m, name, writes, banks=parts, depth=depth, style="distributed")
    loads = Shape.cast(writes.payload.data.shape()).width * 5 // 8
    addresses = broadcast(m, address, users=parts, loads_each=loads)
    m.d.comb += [ram.read.addr.eq(copy) for ram, copy in zip(rams, addresses, strict=True)]
    return [ram.read.data for ram in rams]
