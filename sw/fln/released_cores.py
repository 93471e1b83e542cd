"""What has become of the cores that earlier releases shipped.

A board cannot read `configs/`, as it has no YAML parser, so today's values are repeated here. A
test holds them to those files.
"""

from dataclasses import replace
from typing import NamedTuple

from hw.spec.config import Array, Buffers, Config


class _Core(NamedTuple):
    array: Array
    buffers: Buffers
    winograd: tuple[int, ...]


#: Each shipped core of architecture revision 1 that has changed, and what it is today.
_SUCCESSORS = {
    # pynq-z2
    _Core(Array(16, 3), Buffers(13312, 512, 512, 1024, 512), (2, 4)):
    _Core(Array(16, 3, read_ports=3), Buffers(13824, 512, 512, 1024, 512), (2, 4)),
    # pynq-z2-single-clock
    _Core(Array(16, 1), Buffers(13312, 512, 512, 1024, 512), (2, 4)):
    _Core(Array(16, 1), Buffers(13824, 512, 512, 1024, 512), (2, 4)),
    # kv260
    _Core(Array(32, 4, read_ports=2), Buffers(12288, 512, 4096, 4096, 512), ()):
    _Core(Array(32, 4, read_ports=4, depthwise_lanes=2), Buffers(40960, 512, 256, 4096, 512), ()),
    # tiny
    _Core(Array(8, 2), Buffers(4096, 256, 128, 128, 64), (2, 4)):
    _Core(Array(8, 2, read_ports=2), Buffers(4096, 256, 128, 128, 64), (2, 4)),
}  # fmt: skip


def todays_config(released: Config) -> Config:
    """Returns what the configuration in a file of an earlier architecture revision is today.

    Only a shipped core changes, whatever its name, board and clocks. Those stay as they are.
    """
    core = _Core(released.array, released.buffers, released.winograd)
    return replace(released, **_SUCCESSORS.get(core, core)._asdict())
