"""Walks a descriptor's items ahead of the gather stage."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import item_loops, walk_items
from hw.lib.loops import Loop
from hw.lib.pipeline import register
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, COORDINATE_BITS, Conv

#: An item's first tap in the input. Padding before the input is negative.
_ORIGIN = data.StructLayout({"y": COORDINATE_BITS + 1, "x": COORDINATE_BITS + 1})
_ITEM = data.StructLayout({"column": COORDINATE_BITS, "origin": _ORIGIN})


def final_patch(m: Module, job: data.View) -> Signal:
    """A channelwise layer gathers each item once for each output block; others only once."""
    return register(m, Mux(job.channelwise, job.output_blocks, 0))


class Items(wiring.Component):
    """Deals items out in turns: one item for each of the scratchpad's read ports.

    One item in each cycle from the pulse of `begins` on; a turn comes a cycle after its last item.
    `job` must hold until the last turn is taken.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        turn = {
            "origins": data.ArrayLayout(_ORIGIN, config.array.read_ports),
            "opens_group": 1,
            "even_offset": ADDRESS_BITS,  # Of the patch, for even and for odd blocks.
            "odd_offset": ADDRESS_BITS,
        }
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "begins": In(1),
                "turns": Out(stream.Signature(data.StructLayout(turn))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, turns, ports = self.job, self.turns, self._config.array.read_ports
        active, step = Signal(), Signal()
        lane, patch, group = item_loops(m, self._config, job, step, final_block=final_patch(m, job))
        with m.If(self.begins | group.done):
            m.d.sync += active.eq(self.begins)

        port = Loop(m, ports - 1, step, cut=lane.last)
        vacant = ~turns.valid | turns.ready
        m.d.comb += step.eq(active & (vacant | ~port.last))

        item = self._walk(m, lane, patch)
        turn = Signal.like(turns.payload, reset_less=True)
        for index, origin in enumerate(turn.origins):
            earlier = Signal(_ORIGIN, reset_less=True)
            latest = Mux((port.index == index) | (index == ports - 1), item.origin, earlier)
            m.d.sync += earlier.eq(latest)
            with m.If(vacant):
                m.d.sync += origin.eq(latest)
        evens = patch.offset(job.even_patch_stride, ADDRESS_BITS)
        odds = patch.offset(job.odd_patch_stride, ADDRESS_BITS)
        with m.If(vacant):
            m.d.sync += [
                turns.valid.eq(port.done),
                turn.opens_group.eq(lane.index < ports),
                turn.even_offset.eq(evens),
                turn.odd_offset.eq(odds),
            ]
        m.d.comb += turns.payload.eq(turn)
        return m

    def _walk(self, m: Module, lane: Loop, patch: Loop) -> data.View:
        job = self.job
        item, first, following = Signal(_ITEM, reset_less=True), Signal(_ITEM), Signal(_ITEM)
        here, there = item.origin, following.origin
        m.d.comb += [first.origin.y.eq(-job.pad_top), first.origin.x.eq(-job.pad_left)]
        with m.If(item.column == job.columns):
            m.d.comb += [there.y.eq(here.y + job.stride_y), there.x.eq(first.origin.x)]
        with m.Else():
            m.d.comb += [
                there.y.eq(here.y),
                there.x.eq(here.x + job.stride_x),
                following.column.eq(item.column + 1),
            ]
        walk_items(m, item, following, lane, patch, start=(self.begins, first))
        return item
