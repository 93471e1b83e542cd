"""Places tensors in the data buffer in DDR."""

from hw.spec.errors import UserError
from hw.spec.limits import MAX_PADDING, PACKED_CHANNELS
from hw.spec.registers import BUFFER_ALIGNMENT
from sw.layers.windows import ceil_div
from sw.schedule.allocation import gaps, pack
from sw.schedule.lowering.operations import LoweredGraph, Tensor
from sw.schedule.search.fusion import Segment

#: `len` of a range stops here on a 32-bit board, where the self-test schedules its networks.
MOST_DATA_BYTES = (1 << 31) - 1
_ALIGNMENT = max(BUFFER_ALIGNMENT, 256)
#: Loads read up to a border's worth of bytes beside a tensor, and then replace them with padding.
_MARGIN_BYTES = (MAX_PADDING + 1) * PACKED_CHANNELS + _ALIGNMENT


def place_data(lowered: LoweredGraph, segments: list[Segment]) -> tuple[dict[Tensor, int], int]:
    """Returns the offset of each tensor that passes through DDR, and the data buffer's size.

    Inputs and outputs keep their places. Other tensors' places are reused after their last reader.
    """
    last_use = {
        tensor: index
        for index, segment in enumerate(segments)
        for node in segment.tiling.nodes
        for tensor in node.sources
    }
    ports = [*lowered.inputs.values(), *lowered.outputs.values()]
    places: dict[Tensor, range] = {}
    live: dict[Tensor, range] = {}

    def place(tensor: Tensor) -> None:
        words = tensor.words(*tensor.ddr_size, tensor.blocks)
        size = ceil_div(words * tensor.block_channels, _ALIGNMENT) * _ALIGNMENT
        found = pack({tensor: size}, gaps(live.values(), MOST_DATA_BYTES))
        if found is None:
            raise UserError(
                f"tensor '{tensor.name}' does not fit in {MOST_DATA_BYTES} bytes of DDR"
            )
        places[tensor] = live[tensor] = range(found[tensor], found[tensor] + size)

    for tensor in dict.fromkeys(ports):
        place(tensor)
    for index, segment in enumerate(segments):
        for tensor in segment.tiling.outputs:
            if tensor not in segment.resident and tensor not in places:
                place(tensor)
        for tensor in list(live):
            if tensor not in ports and last_use.get(tensor, index) <= index:
                del live[tensor]

    offsets = {tensor: _MARGIN_BYTES + span.start for tensor, span in places.items()}
    return offsets, max(span.stop for span in places.values()) + 2 * _MARGIN_BYTES
