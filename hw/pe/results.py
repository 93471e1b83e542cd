"""Accumulators, and the buffer between the array and the output stage."""

from amaranth import Array, Cat, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import broadcast, delay, register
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
        read_addresses = broadcast(m, self.port.address, users=users, loads_each=bits)
        mux_luts = width * ((len(self.sums) + 3) // 4)
        lanes = broadcast(m, delay(m, self.port.lane, 1), users=users, loads_each=mux_luts)

        chosen = []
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
                ring.read.addr.eq(read_addresses[index]),
            ]
            by_lane = Array(ring.read.data.word_select(lane, width) for lane in range(len(steps)))
            chosen.append(register(m, by_lane[lanes[index]], name="chosen"))

        excess = chosen.pop() if self._paired else 0
        for result, total in zip(self.port.sums, chosen, strict=True):
            m.d.comb += result.eq(register(m, (total - excess)[:width]))
        return m
