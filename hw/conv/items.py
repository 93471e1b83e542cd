"""Walks a descriptor's items ahead of the reads of their patches."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import item_loops, walk_items
from hw.lib.loops import Loop
from hw.lib.pipeline import register
from hw.lib.streams import Widen
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, COORDINATE_BITS, Conv

#: An item's first tap in the input.
_ORIGIN = data.StructLayout(
    {
        "y": COORDINATE_BITS + 1,  # Padding before the input is negative.
        "x": signed(COORDINATE_BITS + 1),
        "even_row": ADDRESS_BITS,  # The address of column 0, for even and for odd blocks.
        "odd_row": ADDRESS_BITS,
    }
)
_ITEM = data.StructLayout({"column": COORDINATE_BITS, "origin": _ORIGIN})


def final_patch(m: Module, job: data.View) -> Signal:
    """Returns the index of an item's last patch. A channelwise item has one per output block."""
    return register(m, Mux(job.channelwise, job.output_blocks, 0))


class Items(wiring.Component):
    """Lists where each item's patch begins in the input, one turn at a time.

    A turn is the items that are read together: one for each read port.

    Latency is 2 cycles from a turn's last item, and throughput is one item in each cycle.

    Members:
        job: The descriptor in progress. It must hold until the last turn is taken.
        begins: Pulses to start a job.
        turns: Each item's origin, whether the turn is its bundle's first, and the patch's offsets.
    """

    def __init__(self, config: Config) -> None:
        self._config, ports = config, config.array.gather_ports
        turn = {
            "origins": data.ArrayLayout(_ORIGIN, ports),
            "last_port": range(ports),  # Those after it have no item.
            "opens_bundle": 1,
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
        job, turns = self.job, self.turns
        active, advance = Signal(), Signal()
        lane, patch, bundle = item_loops(
            m, self._config, job, advance, final_block=final_patch(m, job)
        )
        with m.If(self.begins | bundle.done):
            m.d.sync += active.eq(self.begins)
        port = Loop(m, self._config.array.gather_ports - 1, advance, cut=lane.last)
        item = self._walk(m, lane, patch)
        evens = patch.offset(job.even_patch_stride, ADDRESS_BITS)
        odds = patch.offset(job.odd_patch_stride, ADDRESS_BITS)

        # One turn is filled while the one before it is read.
        filling, filled = Signal.like(turns.payload, reset_less=True), Signal()
        m.submodules.turn = turn = Widen(len(filling.as_value()), parts=1)
        wiring.connect(m, turn.o, wiring.flipped(turns))
        vacant = ~filled | turn.i.ready
        m.d.comb += [
            advance.eq(active & vacant),
            turn.i.valid.eq(filled),
            turn.i.payload.eq(filling),
        ]
        with m.If(vacant):
            m.d.sync += [
                filled.eq(port.done),
                filling.last_port.eq(port.index),
                filling.even_offset.eq(evens),
                filling.odd_offset.eq(odds),
            ]
            with m.If(port.first):
                m.d.sync += filling.opens_bundle.eq(lane.first)
            for index, origin in enumerate(filling.origins):
                with m.If(port.index == index):
                    m.d.sync += origin.eq(item.origin)
        return m

    def _walk(self, m: Module, lane: Loop, patch: Loop) -> data.View:
        job = self.job
        item, first, following = Signal(_ITEM, reset_less=True), Signal(_ITEM), Signal(_ITEM)
        here, there, corner = item.origin, following.origin, first.origin
        even_step, odd_step = (
            register(m, (stride << job.algorithm)[:ADDRESS_BITS], name="row_step")
            for stride in (job.input_row_stride, job.odd_row_stride)
        )
        m.d.comb += [
            corner.y.eq(-job.pad_top),
            corner.x.eq(-job.pad_left),
            corner.even_row.eq(job.input_address + job.pad_left),
            corner.odd_row.eq(corner.even_row),
        ]
        with m.If(item.column == job.columns):
            m.d.comb += [
                there.y.eq(here.y + job.stride_y),
                there.x.eq(corner.x),
                there.even_row.eq(here.even_row + even_step),
                there.odd_row.eq(here.odd_row + odd_step),
            ]
        with m.Else():
            m.d.comb += [
                there.eq(here),
                there.x.eq(here.x + job.stride_x),
                following.column.eq(item.column + 1),
            ]
        walk_items(m, item, following, lane, patch, start=(self.begins, first))
        return item
