"""Writes the geometry of `Conv` descriptors."""

from collections.abc import Mapping

from hw.spec.arithmetic import TABLE_ZERO_POINT
from hw.spec.descriptors import ADDRESS_BITS, Conv, Depthwise, Kind
from sw.layers.windows import ceil_div
from sw.schedule.emission.buffers import Buffer
from sw.schedule.emission.pieces import Piece
from sw.schedule.lowering.geometry import Region, Window
from sw.schedule.lowering.operations import Operation, Tensor
from sw.schedule.search.plans import Chunk, Part, Plan

_ADDRESSES = 1 << ADDRESS_BITS


def target_region(operation: Operation, outputs: Region) -> Region:
    """Returns the rows and columns of the target tensor that these outputs are written to."""
    rows, columns = (
        coordinates[mine.start : mine.stop]
        for coordinates, mine in zip(operation.destination.coordinates, outputs, strict=True)
    )
    return rows, columns


def describe(
    plan: Plan, chunk: Chunk, part: Part, piece: Piece, held: Mapping[Tensor, Buffer]
) -> Conv:
    """Returns a piece's descriptor, without the addresses of its constants or its dependencies."""
    operation, algorithm, layer = plan.operation, plan.algorithm, plan.operation.layer
    source, target = held[operation.source], held[operation.target]
    y, x = (
        _Axis(plan, axis, taps, piece, source.region[axis])
        for axis, taps in enumerate((part.rows, part.columns))
    )
    items = x.items + plan.lead
    bundles, last_lanes = divmod(y.items * items - 1, plan.engine.lanes)
    first_word = source.word(y.origin, x.origin, part.blocks.start)
    row_stride = source.row_stride * (y.stride // algorithm.tile) % _ADDRESSES
    last = part is chunk.parts[-1]
    rows, columns = target_region(operation, piece.outputs)
    first_block = operation.destination.first_block + chunk.blocks.start
    conv = (Depthwise if plan.engine.kind == Kind.DEPTHWISE else Conv)(
        algorithm=algorithm,
        channelwise=operation.channelwise,
        columns=items,
        lead=plan.lead,
        bundles=bundles + 1,
        last_lanes=last_lanes + 1,
        input_address=(first_word - y.pad * source.row_stride - x.pad) % _ADDRESSES,
        input_row_stride=row_stride,
        odd_row_stride=row_stride,
        tap_row_stride=source.row_stride * plan.taps[0].spacing % _ADDRESSES,
        input_block_stride=source.block_stride,
        even_patch_stride=source.block_stride,
        input_height=y.extent,
        input_width=x.extent,
        pad_code=operation.source.pad_bytes[0],
        pad_top=y.pad,
        pad_left=x.pad,
        kernel_height=len(part.rows),
        kernel_width=len(part.columns),
        stride_y=y.stride,
        stride_x=x.stride,
        dilation_y=plan.taps[0].spacing,
        dilation_x=plan.taps[1].spacing,
        depth=plan.steps(part) // algorithm.positions,
        output_blocks=len(chunk.blocks),
        resume=part is not chunk.parts[0],
        suspend=not last,
        relu=layer.relu,
        product=operation.product,
        activation_table=layer.tables is not None,
        channel_tables=operation.has_channel_tables,
        zero_point=operation.target.pad_bytes[0] if layer.tables is None else TABLE_ZERO_POINT,
        wide=last and operation.target.pixel_words == 2,
        average=last and operation.average,
        average_more=operation.average and any(span.start for span in piece.pixels),
        height=y.pixels,
        width=x.pixels,
        pool_y_halve=y.pool_halve,
        pool_y_overlap=y.pool_overlap,
        pool_y_pad=y.pool_pad,
        pool_y_void=y.pool_void,
        pool_x_halve=x.pool_halve,
        pool_x_overlap=x.pool_overlap,
        pool_x_pad=x.pool_pad,
        pool_x_void=x.pool_void,
        pool_y_resume=piece.resumes,
        pool_block_stride=len(columns),
        output_address=target.word(rows.start, columns.start, first_block),
        output_row_stride=target.row_stride * rows.step % _ADDRESSES,
        output_block_stride=target.block_stride,
        output_column_stride=columns.step * operation.target.pixel_words,
    )
    if operation.second:
        _interleave(conv, held[operation.second], part, (y.origin, x.origin))
    return conv


def _interleave(conv: Conv, second: Buffer, part: Part, origin: tuple[int, int]) -> None:
    """Reads an element-wise layer's second tensor as the block after the first one's."""
    conv.odd_patch_stride = second.block_stride
    conv.odd_broadcast = second.tensor.size == (1, 1)
    row, column = (0, 0) if conv.odd_broadcast else origin
    conv.odd_row_stride = 0 if conv.odd_broadcast else second.row_stride % _ADDRESSES
    distance = second.word(row, column, part.blocks.start) - conv.input_address
    conv.input_block_stride = distance % _ADDRESSES


class _Axis:
    """A descriptor's fields along one axis, for some `taps` and a buffer that has `held` inputs."""

    def __init__(self, plan: Plan, axis: int, taps: range, piece: Piece, held: range) -> None:
        operation, algorithm = plan.operation, plan.algorithm
        window, pixels = operation.windows[axis], piece.pixels[axis]

        pool = Window(0) if operation.average else operation.pools[axis]
        outputs = pixels if operation.average else piece.outputs[axis]
        self.pool_halve, self.pool_overlap = pool.stride - 1, pool.kernel - pool.stride
        self.pool_pad = pixels.start - pool.reach(outputs).start
        # A pixel can close only one window, so a window that it alone opens needs one more.
        alone = pool.reach(outputs[-1:]).start == pixels[-1]
        self.pool_void = pool.kernel > pool.stride and alone

        self.pixels = len(pixels) + self.pool_void
        self.items = ceil_div(self.pixels, algorithm.tile)
        self.stride = window.stride * algorithm.tile // held.step
        start = window.reach(pixels).start + taps.start * plan.taps[axis].spacing
        self.origin = max(start, held.start)
        self.pad = self.origin - start
        self.extent = len(range(self.origin, held.stop, held.step))
