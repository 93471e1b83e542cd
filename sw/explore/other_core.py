"""Finds out whether the other core that is shipped for a board would run a network faster."""

from typing import NamedTuple

from hw.spec.config import Config
from hw.spec.target import other_core
from sw.network import Network
from sw.network.quantized import ComputedLayer, QuantizedConv, QuantizedLayer
from sw.schedule import predict_cycles

#: A core is clearly faster if it saves this share of the time.
CLEAR_SAVING = 0.1


class Prediction(NamedTuple):
    config: Config
    cycles: int


def faster_core(network: Network) -> Prediction | None:
    """Returns the board's other core, if that is clearly faster.

    The prediction takes about as long as scheduling did. It is skipped unless the layers that the
    other core can speed up take enough of the time.
    """
    config, other = network.config, other_core(network.config)
    if other is None or _cycles_at_stake(network, other) <= CLEAR_SAVING * network.predicted_cycles:
        return None
    # Scaling a frame is bound by DDR, which is the same for both cores.
    cycles = network.scaler.predicted_cycles if network.scaler else 0
    for graph in network.graphs:
        (predicted,) = predict_cycles(graph, [other])
        if predicted is None:
            return None
        cycles += predicted
    time_now = network.predicted_cycles / config.clocks.core_mhz
    is_faster = cycles / other.clocks.core_mhz <= (1 - CLEAR_SAVING) * time_now
    return Prediction(other, cycles) if is_faster else None


def _cycles_at_stake(network: Network, other: Config) -> int:
    """Returns the cycles of the layers for which `other` has something that this core lacks."""
    total = 0
    for graph, program in zip(network.graphs, network.programs, strict=True):
        names = {each.name for each in graph.layers if _may_gain(each, network.config, other)}
        total += sum(entry.predicted_cycles for entry in program.layers if entry.name in names)
    return total


def _may_gain(layer: QuantizedLayer, config: Config, other: Config) -> bool:
    if not isinstance(layer, ComputedLayer):
        return False
    channel_tables = layer.tables is not None and len(layer.tables) > 1
    if channel_tables and other.buffers.table_blocks > config.buffers.table_blocks:
        return True
    if not isinstance(layer, QuantizedConv) or layer.weights.shape[:2] == (layer.groups, 1):
        return other.array.depthwise_lanes > config.array.depthwise_lanes
    return layer.weights.shape[2:] != (1, 1) and len(other.winograd) > len(config.winograd)
