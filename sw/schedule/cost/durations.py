"""How long a descriptor of any kind occupies its engine, if nothing else is in its way."""

from hw.spec.config import Config
from hw.spec.descriptors import Conv, Descriptor, Transfer, Weights
from sw.layers.windows import ceil_div
from sw.schedule.cost.timing import ConvShape, conv_cycles, weight_load_cycles

#: To begin each row of a transfer. It is fitted to simulation of the Verilog.
_ROW_CYCLES = 3


def duration(config: Config, descriptor: Descriptor) -> int:
    if isinstance(descriptor, Conv):
        return conv_cycles(config, ConvShape.of(config, descriptor))
    if isinstance(descriptor, Weights):
        return weight_load_cycles(config, descriptor)
    assert isinstance(descriptor, Transfer)
    return max(beats(config, descriptor), descriptor.rows * (descriptor.words + _ROW_CYCLES))


def beats(config: Config, transfer: Transfer) -> int:
    return transfer.rows * ceil_div(transfer.length, config.beat_bytes)
