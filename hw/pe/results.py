"""Accumulators, and the buffer between the array and the output stage."""

from amaranth import Array, Cat, Module, ResetSignal, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.loops import Loop
from hw.lib.pipeline import LOADS_PER_COPY, add_or_subtract, broadcast, delay, register
from hw.lib.ram import Ram
from hw.spec.arithmetic import SUM_BITS
from hw.spec.config import RESULT_ENTRIES, Config


def result_port(config: Config, bits: int = SUM_BITS, width: int = 1) -> wiring.Signature:
    """Returns the signature of the result ring's read port, as its reader sees it.

    Members:
        stored: Pulses when one more entry may be read.
        release: Pulses to free the oldest entry.
        address, lane: The entry to read, and the lane of it.
        sums: That lane's `width` vectors, less their excess, `latency.RESULT_READ` cycles later.
    """
    return wiring.Signature(
        {
            "stored": In(1),
            "release": Out(1),
            "address": Out(range(RESULT_ENTRIES)),
            "lane": Out(range(config.array.lanes)),
            "sums": In(data.ArrayLayout(layouts.vector(config, bits), width)),
        }
    )


class Results(wiring.Component):
    """Accumulates the array's steps, and keeps the finished sums of all lanes in a ring.

    An entry of the ring has room for `width` sums of each lane. `port.stored` pulses one cycle
    after the `last` that ends an entry. Throughput is one step and one read in each cycle. Sums
    wrap at `bits`. There is no flow control: the multiply stage makes sure that the ring has room.

    Members:
        valid: `sums` and `excess` hold a step in the next cycle.
        last: That step ends a sum.
        shared: The next sum goes into the same entry as that one.
        sums: The array's result for each lane and output channel.
        excess: The unwanted products in each lane's sums, if they are `paired`; see `Array`.
        port: The read port; see `result_port`.
    """

    def __init__(
        self, config: Config, *, bits: int = SUM_BITS, width: int = 1, paired: bool = True
    ) -> None:
        self._bits, self._paired = bits, paired
        lanes, channels = config.array.lanes, config.array.channels
        super().__init__(
            {
                "valid": In(1),
                "last": In(1),
                "shared": In(1),
                "sums": In(bits).array(lanes, channels),
                "excess": In(bits).array(lanes),
                "port": In(result_port(config, bits, width)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        finished = self.valid & self.last
        totals = self._accumulate(m, finished)
        place = Loop(m, len(self.port.sums) - 1, finished, cut=~self.shared)
        entry = Loop(m, RESULT_ENTRIES - 1, place.done)
        m.d.sync += self.port.stored.eq(place.done)

        for index, vector in enumerate(self.port.sums):
            rings = self._store(m, index, totals, entry.index, finished & (place.index == index))
            # The excess is read a cycle early, so that choosing a lane can share the adders' LUTs.
            less = register(m, -self._read(m, [rings.pop()], 0)[0]) if self._paired else None
            for result, total in zip(vector, self._read(m, rings, 1), strict=True):
                net = total if less is None else add_or_subtract(less, total, self._bits)
                m.d.comb += result.eq(register(m, net))
        return m

    def _accumulate(self, m: Module, finished: Value) -> list[Value]:
        """Returns the sums of all lanes so far, for each channel and then for the excess."""
        columns = [*zip(*self.sums, strict=True), *[self.excess] * self._paired]
        users, loads = len(columns), len(self.sums) * self._bits
        adds = broadcast(m, self.valid, users=users, loads_each=loads)
        clears = broadcast(m, finished | ResetSignal(), users=users, loads_each=loads)
        found = []
        for steps, add, clear in zip(columns, adds, clears, strict=True):
            # Clearing a register is free, but a multiplexer before the adder is not.
            so_far = [Signal(self._bits, name="so_far", reset_less=True) for _ in steps]
            totals = [(a + b)[: self._bits] for a, b in zip(so_far, steps, strict=True)]
            with m.If(clear):
                m.d.sync += Cat(so_far).eq(0)
            with m.Elif(add):
                m.d.sync += [held.eq(total) for held, total in zip(so_far, totals, strict=True)]
            found.append(Cat(totals))
        return found

    def _store(
        self, m: Module, place: int, totals: list[Value], address: Value, enable: Value
    ) -> list[Ram]:
        """Returns a memory for each of `totals`, which holds this `place` of the entries."""
        # A distributed memory of this depth has a cell for every six bits.
        users, loads = len(totals), len(totals[0]) // 6 + 1
        enables = broadcast(m, enable, users=users, loads_each=loads)
        addresses = broadcast(m, address, users=users, loads_each=loads)
        rings = []
        for index, total in enumerate(totals):
            ring = Ram(len(total), depth=RESULT_ENTRIES, style="distributed")
            m.submodules[f"ring{place}_{index}"] = ring
            m.d.comb += [
                ring.write.en.eq(enables[index]),
                ring.write.addr.eq(addresses[index]),
                ring.write.data.eq(total),
            ]
            rings.append(ring)
        return rings

    def _read(self, m: Module, rings: list[Ram], wait: int) -> list[Value]:
        """Returns the port's entry and lane of each ring, two cycles after `wait` more."""
        lanes, bits, users = len(self.sums), self._bits, len(rings)
        address, lane = delay(m, self.port.address, wait), delay(m, self.port.lane, wait + 1)
        addresses = broadcast(m, address, users=users, loads_each=lanes * bits // 2)
        m.d.comb += [ring.read.addr.eq(copy) for ring, copy in zip(rings, addresses, strict=True)]
        by_lane = data.ArrayLayout(bits, lanes)
        choices = broadcast(m, lane, users=users, loads_each=LOADS_PER_COPY)
        return [
            Value.cast(Array(by_lane(ring.read.data))[choice])
            for ring, choice in zip(rings, choices, strict=True)
        ]
