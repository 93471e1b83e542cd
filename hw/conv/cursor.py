"""Counts the vectors that leave the output transform, to know what each belongs to."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import item_loops, walk_items
from hw.lib.loops import Loop
from hw.lib.pipeline import register
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, BUFFER_BITS, COORDINATE_BITS, OUTPUT_BLOCK_BITS, Conv

#: What a vector of sums belongs to.
PLACE = data.StructLayout(
    {
        "valid": 1,
        "y": COORDINATE_BITS,  # The pixel, before pooling.
        "x": COORDINATE_BITS,
        "block": OUTPUT_BLOCK_BITS,
        "half": 1,  # Which word of a 16-bit output, or which factor of a product.
        "first_item": 1,
        "last_item": 1,
        "ends_job": 1,
        "serial": BUFFER_BITS,  # Vectors before this one in the descriptor.
        "bias_offset": BUFFER_BITS,  # From the descriptor's first bias entry.
        "pool_offset": BUFFER_BITS,  # Of the block, in the pooling memory.
        "output_offset": ADDRESS_BITS,  # Of the block, in the scratchpad.
    }
)

_ITEM = data.StructLayout({"row": COORDINATE_BITS, "column": COORDINATE_BITS})


class Cursor(wiring.Component):
    """Works out the pixel, output block and memory offsets of each vector of sums.

    From the innermost loop outwards, vectors come by half (of a 16-bit word, or factor of a
    product), pixel of a Winograd tile, lane, output block and bundle.

    Latency is 1 cycle, and throughput is one vector in each cycle.

    Members:
        job: The descriptor in progress.
        advance: Pulses with each vector.
        place: What that vector belongs to.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {"job": In(layouts.descriptor_layout(Conv)), "advance": In(1), "place": Out(PLACE)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = self.job
        final_pixel = register(m, layouts.per_algorithm(job.algorithm, lambda a: a.tile - 1))
        half = Loop(m, job.wide | job.product, self.advance)
        pixel_x = Loop(m, final_pixel, half.done)
        pixel_y = Loop(m, final_pixel, pixel_x.done)
        lane, block, bundle = item_loops(
            m, self._config, job, pixel_y.done, final_block=job.output_blocks
        )

        item, following = Signal(_ITEM), Signal(_ITEM)
        ends_row = item.column == job.columns
        m.d.comb += following.column.eq(Mux(ends_row, 0, item.column + 1))
        m.d.comb += following.row.eq(Mux(ends_row, item.row + 1, item.row))
        walk_items(m, item, following, lane, block, start=(bundle.done, 0))

        serial = Signal(BUFFER_BITS)
        with m.If(half.done):
            m.d.sync += serial.eq(Mux(bundle.done, 0, serial + 1))

        # Winograd leaves a different constant in each pixel of a tile, so each has its own bias.
        tile_row = (block.index << job.algorithm) | pixel_y.index
        tile_pixel = (tile_row << job.algorithm) | pixel_x.index
        one_each = Mux(job.product, Cat(half.index, block.index), block.index)
        place = Signal(PLACE, reset_less=True)
        m.d.comb += self.place.eq(place)
        m.d.sync += [
            place.valid.eq(self.advance),
            place.y.eq((item.row << job.algorithm) | pixel_y.index),
            place.x.eq((item.column << job.algorithm) | pixel_x.index),
            place.block.eq(block.index),
            place.half.eq(half.index),
            place.first_item.eq(bundle.first & lane.first),
            place.last_item.eq(bundle.last & lane.last),
            place.ends_job.eq(bundle.done),
            place.serial.eq(serial),
            place.bias_offset.eq(Mux(job.channelwise, one_each, tile_pixel)),
            place.pool_offset.eq(block.offset(job.pool_block_stride, BUFFER_BITS)),
            place.output_offset.eq(block.offset(job.output_block_stride, ADDRESS_BITS)),
        ]
        return m
