"""Fused max pooling, and the address of each word that comes out of it."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.conv.addressing import add_up, times
from hw.conv.cursor import PLACE
from hw.lib.pipeline import delay, register
from hw.lib.streams import flow
from hw.pe.pool import MaxPool, pool_action
from hw.scratchpad.banks import bank_of
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.descriptors import OUTPUT_BLOCK_BITS, Conv
from hw.spec.winograd import Algorithm

#: Bits of a row's index within the largest Winograd tile.
_TILE_ROW_BITS = max(Algorithm)


class Pooling(wiring.Component):
    """Max-pools along rows and then along columns, and addresses the words that result.

    Without pooling, each pixel is a window of its own. Pixels that a Winograd tile computes beyond
    the edge of the output are dropped here, as are the words of a suspended sum.

    Latency from `i` is `2 * latency.MAX_POOL`, and throughput is one word in each cycle.

    Members:
        job: The descriptor in progress.
        place: What a word belongs to, `lead` cycles before the word.
        i: Words of codes.
        writes: One word for each window that is complete.
    """

    latency = 2 * MaxPool.latency

    def __init__(self, config: Config, *, lead: int) -> None:
        self._config, self._lead = config, lead
        super().__init__(
            {
                "job": In(layouts.descriptor_layout(Conv)),
                "place": In(PLACE),
                "i": In(layouts.word(config)),
                "writes": Out(flow(layouts.scratchpad_write(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, place = self.job, self.place
        inside = (place.x <= job.width) & (place.y <= job.height)
        complete = ~job.suspend & (place.last_item | ~job.average) & (place.half | ~job.product)
        wanted = register(m, place.valid & inside & complete)
        action_x, window_x = self._axis(m, "x", place.x, job.width)
        action_y, window_y = self._axis(m, "y", place.y, job.height, resume=job.pool_y_resume)
        later = register(m, place)

        m.submodules.rows = rows = MaxPool(
            self._config, depth=1 << OUTPUT_BLOCK_BITS + _TILE_ROW_BITS, style="distributed"
        )
        depth = self._config.buffers.pool_words
        m.submodules.columns = columns = MaxPool(
            self._config, depth=depth, style=self._config.ram_style(depth)
        )
        self._control(m, rows, wanted, Cat(later.y[:_TILE_ROW_BITS], later.block), action_x, 0)
        pooled = wanted & action_x.closes
        # Other layers leave the column maxima alone, for a descriptor that resumes them.
        kept = pooled & (job.pool_y_halve | job.pool_y_overlap)
        self._control(m, columns, kept, later.pool_offset + window_x, action_y, rows.latency)

        y, x = (register(m, Mux(job.average, 0, window)) for window in (window_y, window_x))
        address = add_up(
            m,
            *times(y, job.output_row_stride),
            *times(job.output_column_stride, x),
            job.output_address,
            register(m, later.output_offset),
            register(m, later.half & job.wide),
        )
        bank, written = bank_of(self._config, address), self._lead + self.latency
        m.d.comb += [
            rows.i.eq(self.i),
            columns.i.eq(rows.o),
            self.writes.valid.eq(
                register(m, delay(m, pooled & action_y.closes, written - 2), keep=True)
            ),
            self.writes.payload.address.eq(delay(m, address, written - 2 - latency.ADDRESS)),
            self.writes.payload.bank.eq(
                register(m, delay(m, bank, written - 3 - latency.ADDRESS), keep=True)
            ),
            self.writes.payload.data.eq(columns.o),
        ]
        return m

    def _axis(
        self, m: Module, axis: str, position: Value, final: Value, **settings: Value
    ) -> tuple[data.View, Signal]:
        window = {key: self.job[f"pool_{axis}_{key}"] for key in ("halve", "overlap", "pad")}
        return pool_action(m, position, position == final, **window, **settings)

    def _control(
        self, m: Module, pool: MaxPool, valid: Value, slot: Value, action: data.View, behind: int
    ) -> None:
        """Delays a pool's controls to meet its words. They come one cycle behind `place`."""
        cycles = self._lead + behind - pool.lead - 1
        for port, value in ((pool.valid, valid), (pool.slot, slot), (pool.action, action)):
            m.d.comb += port.eq(register(m, delay(m, value, cycles - 1), keep=True))
