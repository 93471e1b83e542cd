"""A few lines on a whole network."""

from collections import Counter
from collections.abc import Sequence

from hw.spec.config import Config
from hw.spec.errors import printable
from sw.frame.linking import frame_programs
from sw.images.preprocessing import format_values
from sw.layers.base import format_shape
from sw.layers.ports import Port
from sw.network import HostPartition, Network
from sw.network.program import LayerEntry
from sw.view.accuracy import accuracy_lines
from sw.view.listing import Listing, type_name

RANDOM_WEIGHTS_NOTE = "The weights are random: timing is real, but the outputs mean nothing."


def network_summary(network: Network) -> list[str]:
    """What `compile`, `inspect` and a notebook say about a compiled network."""
    time = format_time(network.predicted_cycles, network.config.clocks.core_mhz)
    lines = [
        *port_lines(network),
        *image_lines(network),
        *camera_lines(network),
        *placement_lines(network),
        memory_line(network),
        *accuracy_lines(network),
        f"Predicted on the accelerator{ddr_remark(network.config)}: {time}",
        *([RANDOM_WEIGHTS_NOTE] if network.random_weights else []),
    ]
    return list(map(printable, lines))


def milliseconds(cycles: int, clock_mhz: float) -> float:
    return cycles / clock_mhz / 1000


def format_time(cycles: int, clock_mhz: float) -> str:
    return f"{cycles:,} cycles, {milliseconds(cycles, clock_mhz):.3f} ms at {clock_mhz:g} MHz"


def ddr_remark(config: Config) -> str:
    """Qualifies a time that rests on a board's own DDR figures, not on the assumed ones."""
    if (ddr := config.measured_ddr) is None:
        return ""
    return f", with DDR measured at {ddr.mb_per_s:g} MB/s and {ddr.latency_ns:g} ns"


def image_lines(network: Network) -> list[str]:
    """How images become the input, so that a preprocessing taken from the model can be seen."""
    if (preprocessing := network.preprocessing) is None:
        return []
    order = {1: "grey", 3: "B,G,R" if preprocessing.bgr else "R,G,B"}[len(preprocessing.mean)]
    mean, std = format_values(preprocessing.mean), format_values(preprocessing.std)
    return [f"Images: {network.resize}, less mean {mean}, divided by {std}, as {order}"]


def camera_lines(network: Network) -> list[str]:
    """What `--frame`, `--detect` and `--labels` stored."""
    lines = []
    if (frame := network.frame) and network.scaler:
        lines.append(
            f"Frames: {frame.width}x{frame.height} as {'B,G,R' if frame.bgr else 'R,G,B'}, scaled "
            f"in {network.scaler.predicted_cycles:,} of the accelerator's cycles"
        )
    if boxes := network.box_format:
        lines.append(f"Boxes: {boxes.layout}, {'from 0 to 1' if boxes.normalized else 'in pixels'}")
    if labels := network.labels:
        lines.append(f"Labels: {len(labels):,}, from '{labels[0]}' to '{labels[-1]}'")
    return lines


def port_lines(source: Listing | Network) -> list[str]:
    def listed(ports: Sequence[Port]) -> str:
        return ", ".join(f"{port.name} ({format_shape(port.shape)})" for port in ports)

    return [f"Inputs: {listed(source.inputs)}", f"Outputs: {listed(source.outputs)}"]


def work_line(listing: Listing) -> str:
    operations = sum(row.operations for row in listing.rows)
    parameters = sum(row.parameters for row in listing.rows)
    layers = f"{len(listing.rows):,} {_layer_or_layers(len(listing.rows))}"
    return f"{layers}, {operations:,} operations, {parameters:,} parameters"


def placement_lines(network: Network) -> list[str]:
    """What runs where, in the order that it runs."""
    programs, lines = iter(network.programs), []
    for number, partition in enumerate(network.groups, start=1):
        if isinstance(partition, HostPartition):
            layers = ", ".join(f"{layer.name} ({type_name(layer)})" for layer in partition.layers)
            lines.append(f"Partition {number}, on the host: {layers}")
        else:
            program = next(programs)
            counts = Counter(map(_method, program.layers))
            layers = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
            lines.append(
                f"Partition {number}, on the accelerator ({network.config.name}): {layers} "
                f"{_layer_or_layers(len(program.layers))}, in {program.table_length:,} descriptors"
            )
    return lines if network.host_layers else [*lines, "Nothing runs on the host"]


def memory_line(network: Network) -> str:
    programs = frame_programs(network)
    table = sum(len(program.table) for program in programs)
    constants = sum(len(program.constants) for program in programs)
    data = sum(program.data_bytes for program in programs)
    return f"DDR: {table:,} bytes of table, {constants:,} of constants and {data:,} of data"


def _method(entry: LayerEntry) -> str:
    """The depthwise engine has only one algorithm, so its own name says more."""
    return entry.algorithm if entry.engine == "array" else entry.engine


def _layer_or_layers(count: int) -> str:
    return "layer" if count == 1 else "layers"
