"""The weight memory of the depthwise engine."""

from amaranth import Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.depthwise.array import RECODED_BITS
from hw.lib.pipeline import private_register, register
from hw.lib.ram import banked_rams
from hw.lib.streams import flow
from hw.spec.config import Config, depthwise_weight_style
from hw.spec.depthwise import RECODING, ROW_TAPS
from hw.spec.descriptors import BUFFER_BITS

#: These fill the width of a block RAM. In LUTs, more would be too great a load for an address.
_CHANNELS_PER_RAM = 8


class DepthwiseWeights(wiring.Component):
    """Recodes weights as they are written, and holds the three taps of each step.

    `weights` follows `address` by `latency` cycles. Throughput is one step read and one tap written
    in each cycle.

    Members:
        writes: One tap's weights, with the tap as `bank`.
        address: The step to read.
        weights: Each of its weights plus `RECODING`, by tap and then channel.
    """

    latency = 3

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "writes": In(flow(layouts.tap_write(config))),
                "address": In(range(config.buffers.depthwise_steps)),
                "weights": Out(data.ArrayLayout(layouts.vector(config, RECODED_BITS), ROW_TAPS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        loaded, depth = self.writes.payload, self._config.buffers.depthwise_steps
        for first in range(0, len(loaded.data), _CHANNELS_PER_RAM):
            mine = slice(first, first + _CHANNELS_PER_RAM)
            shape = self.weights[0][mine].shape()
            recoded = flow(layouts.write(shape, BUFFER_BITS, banks=ROW_TAPS)).create()
            m.d.comb += [
                recoded.valid.eq(self.writes.valid),
                recoded.payload.address.eq(loaded.address),
                recoded.payload.bank.eq(loaded.bank),
            ]
            for new, old in zip(recoded.payload.data, loaded.data[mine], strict=True):
                m.d.comb += new.eq(old + RECODING)

            rams = banked_rams(
                m, f"from{first}_tap", recoded,
                banks=ROW_TAPS, depth=depth, style=depthwise_weight_style(depth),
            )  # fmt: skip
            for ram, tap in zip(rams, self.weights, strict=True):
                m.d.comb += [
                    ram.read.addr.eq(private_register(m, self.address, name="address")),
                    tap[mine].eq(register(m, ram.read.data, name="weights", keep=True)),
                ]
        return m
