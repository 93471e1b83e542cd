"""Accumulators, and the buffer between the array and the output stage."""

from amaranth import Array, Cat, Const, Module, ResetSignal, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import LOADS_PER_COPY, add_or_subtract, broadcast, delay, register
from hw.lib.ram import Ram
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import Config


def result_port(config: Config, bits: int = SUM_BITS) -> wiring.Signature:
    """Returns the signature of the result ring's read port, as its reader sees it.

    Members:
        stored: Pulses when one more entry may be read.
        release: Pulses to free the oldest entry.
        address, lane: The entry to read, and the lane of it.
        sums: That lane's sums less its excess, `latency.RESULT_READ` cycles later.
    """
    return wiring.Signature(
        {
            "stored": In(1),
            "release": Out(1),
            "address": Out(range(config.result_depth)),
            "lane": Out(range(config.array.lanes)),
            "sums": In(layouts.vector(config, bits)),
        }
    )


class Results(wiring.Component):
    """Accumulates the array's steps, and keeps the finished sums of all lanes in a ring.

    `port.stored` pulses one cycle after `last`. Throughput is one step and one read in each cycle.
    Sums wrap at `bits`. There is no flow control: the multiply stage makes sure that the ring has
    room.

    Members:
        valid: `sums` and `excess` hold a step in the next cycle.
        last: That step ends a sum.
        sums: The array's result for each lane and output channel.
        excess: The unwanted products in each lane's sums, if they are `paired`; see `Array`.
        port: The read port; see `result_port`.
    """

    def __init__(self, config: Config, *, bits: int = SUM_BITS, paired: bool = True) -> None:
        self._bits, self._paired, self._depth = bits, paired, config.result_depth
        lanes, channels = config.array.lanes, config.array.channels
        super().__init__(
            {
                "valid": In(1),
                "last": In(1),
                "sums": In(bits).array(lanes, channels),
                "excess": In(bits).array(lanes),
                "port": In(result_port(config, bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        columns = [*zip(*self.sums, strict=True), *[self.excess] * self._paired]
        width, users, bits = self._bits, len(columns), len(self.sums) * self._bits

        finished = self.valid & self.last
        write_address = Signal(range(self._depth))
        m.d.sync += [write_address.eq(write_address + finished), self.port.stored.eq(finished)]

        adds = broadcast(m, self.valid, users=users, loads_each=bits)
        clears = broadcast(m, finished | ResetSignal(), users=users, loads_each=bits)
        write_enables = broadcast(m, finished, users=users, loads_each=bits // 3)
        write_addresses = broadcast(m, write_address, users=users, loads_each=bits // 3)

        rings = []
        for index, steps in enumerate(columns):
            # Clearing a register is free, but a multiplexer before the adder is not.
            so_far = [Signal(width, name="so_far", reset_less=True) for _ in steps]
            totals = [(a + b)[:width] for a, b in zip(so_far, steps, strict=True)]
            with m.If(clears[index]):
                m.d.sync += Cat(so_far).eq(0)
            with m.Elif(adds[index]):
                m.d.sync += [held.eq(total) for held, total in zip(so_far, totals, strict=True)]
            m.submodules[f"ring{index}"] = ring = Ram(bits, depth=self._depth, style="distributed")
            m.d.comb += [
                ring.write.en.eq(write_enables[index]),
                ring.write.addr.eq(write_addresses[index]),
                ring.write.data.eq(Cat(totals)),
            ]
            rings.append(ring)

        # The excess is read a cycle early, so that choosing a lane can share the adders' LUTs.
        less = register(m, -self._read(m, [rings.pop()], 0)[0]) if self._paired else Const(0)
        for result, total in zip(self.port.sums, self._read(m, rings, 1), strict=True):
            net = add_or_subtract(less, total, width) if self._paired else total
            m.d.comb += result.eq(register(m, net))
        return m

    def _read(self, m: Module, rings: list[Ram], wait: int) -> list[Value]:
        """Returns the port's entry and lane of each ring, two cycles after `wait` more."""
        lanes, width, users = len(self.sums), self._bits, len(rings)
        address, lane = delay(m, self.port.address, wait), delay(m, self.port.lane, wait + 1)
        addresses = broadcast(m, address, users=users, loads_each=lanes * width)
        m.d.comb += [ring.read.addr.eq(copy) for ring, copy in zip(rings, addresses, strict=True)]
        by_lane = data.ArrayLayout(width, lanes)
        choices = broadcast(m, lane, users=users, loads_each=LOADS_PER_COPY)
        return [
            Value.cast(Array(by_lane(ring.read.data))[choice])
            for ring, choice in zip(rings, choices, strict=True)
        ]
