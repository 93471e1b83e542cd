"""The sizes of the two engines that compute: the array's, and the depthwise engine."""

from functools import cache
from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.depthwise import PARAMETER_ENTRIES
from hw.spec.descriptors import SCALE_ADDRESS_BITS, Kind


class Memories(NamedTuple):
    """The entries that an engine's memories have for each kind of constant."""

    weights: int
    biases: int
    scales: int
    tables: int


class Engine(NamedTuple):
    kind: Kind
    lanes: int
    memories: Memories


@cache
def engines(config: Config) -> dict[Kind, Engine]:
    """Returns the engines that the core has."""
    array, buffers = config.array, config.buffers
    # An output block needs 16 biases under F(4x4,3x3), but a partial sum for every pixel in
    # progress, so those get most of the bias memory. The ratio is a tuned choice, not a limit of
    # the hardware: of 1,024 entries it gives 224 to biases, which is 14 such blocks.
    biases = buffers.bias_words * 7 // 32
    large = Memories(buffers.weight_steps, biases, 1 << SCALE_ADDRESS_BITS, buffers.table_blocks)
    small = Memories(
        buffers.depthwise_steps, PARAMETER_ENTRIES, PARAMETER_ENTRIES, buffers.table_blocks
    )
    both = (
        Engine(Kind.CONV, array.lanes, large),
        Engine(Kind.DEPTHWISE, array.depthwise_lanes, small),
    )
    return {each.kind: each for each in both if each.lanes}
