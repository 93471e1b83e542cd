"""The memories between the gather stage and the array."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import private_register, register
from hw.lib.ram import Ram
from hw.lib.streams import flow
from hw.spec.config import Config

#: A wider memory of LUTs would be too great a load for its address.
_CHANNELS_PER_LUT_RAM = 4


class PatchRings(wiring.Component):
    """Holds each lane's patches. Lanes are written together or apart, and are read together.

    `steps` follows `address` by three cycles, and a write takes two. Throughput is one of each in
    each cycle.

    Members:
        writes: A step for some of the lanes.
        address: The step to read.
        steps: That step of each lane.
    """

    def __init__(self, config: Config) -> None:
        self._config, write = config, layouts.patch_write(config)
        super().__init__(
            {
                "writes": In(flow(write)),
                "address": In(range(config.buffers.patch_steps)),
                "steps": Out(write["data"].shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, write, style = self._config, self.writes.payload, self._config.patch_style
        width = _CHANNELS_PER_LUT_RAM if style == "distributed" else config.array.channels
        for lane, chosen in enumerate(write.lanes):
            for first in range(0, config.array.channels, width):
                entering, leaving = (
                    each[lane][first:][:width] for each in (write.data, self.steps)
                )
                ram = Ram(entering.shape(), depth=config.buffers.patch_steps, style=style)
                m.submodules[f"lane{lane}_{first}"] = ram
                write_address = write.address[: len(self.address)]
                m.d.comb += [
                    ram.write.en.eq(private_register(m, self.writes.valid & chosen, name="enable")),
                    ram.write.addr.eq(private_register(m, write_address, name="write_address")),
                    ram.write.data.eq(entering),
                    ram.read.addr.eq(private_register(m, self.address, name="read_address")),
                    leaving.eq(register(m, ram.read.data, name="input", keep=True)),
                ]
        return m
