"""The weight memory."""

from itertools import groupby

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In

from hw import layouts
from hw.lib.pipeline import delay, private_register, register
from hw.lib.ram import SharedRam
from hw.lib.streams import flow
from hw.pe.array import Array
from hw.spec.config import Config
from hw.spec.descriptors import BUFFER_BITS

#: More weights would be too great a load for the signal that zeroes them.
_COLUMNS_PER_COPY = 16


class WeightMemory(wiring.Component):
    """Holds one matrix of weights for each step, and delivers its rows with the array's skew.

    Row 0 follows `address` by two cycles, and a write takes `latency.WEIGHT_WRITE`. Throughput is
    one matrix read and one row written in each cycle.

    Members:
        writes: One row of a matrix; or its diagonal, which also zeroes the rest of the matrix.
        address: The step whose matrix is read.
        weights: That matrix, by input and then output channel.
    """

    def __init__(self, config: Config, array: Array) -> None:
        self._config, self._skew = config, array.skew
        super().__init__(
            {
                "writes": In(flow(layouts.weight_write(config))),
                "address": In(BUFFER_BITS),
                "weights": array.signature.members["weights"].flip(),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid, write = register(m, self.writes.valid), register(m, self.writes.payload)
        address = register(m, write.address)
        depth, shape = self._config.buffers.weight_steps, write.data.shape()
        for skew, members in groupby(range(len(self.weights)), self._skew):
            rows = list(members)
            ram = SharedRam(
                shape, parts=len(rows), depth=depth, style=self._config.ram_style(depth)
            )
            m.submodules[f"skew{skew}"] = ram
            m.d.comb += [ram.write.addr.eq(address), ram.read.addr.eq(delay(m, self.address, skew))]
            for part, row in enumerate(rows):
                chosen = write.diagonal | (write.bank == row)
                m.d.comb += [
                    ram.write.en[part].eq(register(m, valid & chosen)),
                    ram.inputs[part].eq(self._entries(m, write.data, row)),
                ]
                for weight, stored in zip(self.weights[row], ram.outputs[part], strict=True):
                    m.d.comb += weight.eq(register(m, stored, name="weight", keep=True))
        return m

    def _entries(self, m: Module, values: data.View, row: int) -> Value:
        entries = []
        for column, value in enumerate(values):
            if column % _COLUMNS_PER_COPY == 0:
                diagonal = private_register(m, self.writes.payload.diagonal, name="diagonal")
            entry = value if column == row else Mux(diagonal, 0, value)
            entries.append(register(m, entry, name="entry"))
        return Cat(entries)
