"""Asks the scratchpad for the words of each patch."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.items import Items
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import delay, register
from hw.lib.reset import add_with_own_reset
from hw.lib.streams import Queue, fires
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS, COORDINATE_BITS, Conv

#: Requests that can wait for the scratchpad.
_REQUESTS_AHEAD = 16


class PatchReader(wiring.Component):
    """Requests each item's patch: all the input words that its sums need.

    A patch is read by input block and then by tap, and under Winograd a tap reads a whole 4x4 or
    6x6 tile. A request has one word of each item of a turn; see `Items`.

    Latency is `latency.READ_REQUEST`, and throughput is one request in each cycle.

    Members:
        job: The descriptor in progress. It must hold until the last request is made.
        begins: Pulses to start a job.
        room: Whoever takes the words has room for one more step.
        claims: Pulses for each step of a bundle, as its first word is chosen.
        ends_patch: That step is the last of a patch.
        requests: To the scratchpad.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "begins": In(1),
                "room": In(1),
                "claims": Out(1),
                "ends_patch": Out(1),
                "requests": Out(stream.Signature(layouts.read_request(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, items = self.job, Items(self._config)
        queue = Queue(self.requests.payload.shape(), depth=_REQUESTS_AHEAD)
        add_with_own_reset(m, items=items, queue=queue)
        wiring.connect(m, queue.o, wiring.flipped(self.requests))
        turn, advance = items.turns.payload, Signal()

        final_pixel = register(m, layouts.per_algorithm(job.algorithm, lambda a: a.span - 1))
        pixel_x = Loop(m, final_pixel, advance)
        pixel_y = Loop(m, final_pixel, pixel_x.done)
        depth = Loop(m, job.depth, pixel_y.done)
        tap_x = Loop(m, job.kernel_width, pixel_y.done)
        tap_y = Loop(m, job.kernel_height, tap_x.done)
        block = Loop(m, 1, tap_y.done, cut=depth.last)

        ahead = tally(m, _REQUESTS_AHEAD.bit_length(), up=advance, down=register(m, fires(queue.o)))
        m.d.comb += [
            items.job.eq(job),
            items.begins.eq(self.begins),
            advance.eq(items.turns.valid & ~ahead[-1] & (self.room | ~turn.opens_bundle)),
            items.turns.ready.eq(depth.done),
            self.claims.eq(advance & turn.opens_bundle),
            self.ends_patch.eq(depth.last),
            queue.i.valid.eq(delay(m, advance, latency.READ_REQUEST - 2)),
            queue.i.payload.pad_code.eq(job.pad_code),
        ]

        # Three cycles of adders. Most of an address is the same for all the items of a turn.
        odd, block_offset = block.index, Signal(ADDRESS_BITS)
        with m.If(block.advance):
            m.d.sync += block_offset.eq(Mux(depth.last, 0, block_offset + job.input_block_stride))
        rows = _add(
            m,
            tap_y.offset(job.tap_row_stride, ADDRESS_BITS),
            pixel_y.offset(job.input_row_stride, ADDRESS_BITS),
        )
        blocks = _add(m, block_offset, Mux(odd, turn.odd_offset, turn.even_offset))
        common = _add(m, rows, blocks)

        down = self._offset(m, pixel_y, job.stride_y, tap_y, job.dilation_y)
        across = self._offset(m, pixel_x, job.stride_x, tap_x, job.dilation_x)
        one_column = register(m, odd & job.odd_broadcast)
        for port, origin in enumerate(turn.origins):
            y = register(m, (origin.y + down)[: len(origin.y)])
            x = register(m, (origin.x + across)[: len(origin.x)])
            row = register(m, Mux(odd, origin.odd_row, origin.even_row))
            # Negative coordinates wrap to large ones, so one comparison covers both borders.
            inside = (y < job.input_height) & (x < job.input_width)
            m.d.comb += [
                queue.i.payload.addresses[port].eq(
                    _add(m, _add(m, row, Mux(one_column, 0, x)), common)
                ),
                queue.i.payload.wanted[port].eq(
                    delay(m, inside & register(m, turn.last_port >= port), 2)
                ),
            ]
        return m

    def _offset(self, m: Module, pixel: Loop, stride: Value, tap: Loop, dilation: Value) -> Value:
        """Returns the input rows, or columns, from an item's origin to the word being read.

        Within a Winograd tile, neighbouring words lie the layer's own stride apart.
        """
        spacing = register(m, stride >> self.job.algorithm)
        return pixel.offset(spacing, len(stride) + 2) + tap.offset(dilation, COORDINATE_BITS)


def _add(m: Module, first: Value, second: Value) -> Signal:
    return register(m, (first + second)[:ADDRESS_BITS], name="address")
