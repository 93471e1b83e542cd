"""Draws where a run's time goes."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hw.spec.descriptors import Kind, decode_table
from hw.spec.files import atomic_write
from hw.spec.registers import Counter
from sw.driver.loaded import LayerCounters
from sw.network import Network
from sw.schedule.cost.cycle_model import spans

FORMATS = (".png", ".svg", ".pdf")
ACTIVITIES = {
    Counter.BUSY: ("busy", "#2e7d32"),
    Counter.DRAIN_STALL: ("output stage", "#f9a825"),
    Counter.GATHER_STALL: ("gathering", "#6a1b9a"),
    Counter.WEIGHT_STALL: ("weights", "#c62828"),
    Counter.DATA_STALL: ("activations", "#1565c0"),
}
_ENGINES = {
    Kind.WEIGHTS: "weights",
    Kind.LOAD: "load",
    Kind.CONV: "array",
    Kind.DEPTHWISE: "depthwise",
    Kind.STORE: "store",
}
#: The share of the run that a layer must take for its name to fit.
_NAMED_SHARE = 0.012


def draw_timeline(network: Network, counters: Sequence[LayerCounters], path: Path) -> None:
    figure = Figure(figsize=(14, 6.5), layout="constrained")
    layers, engines = figure.subplots(2, height_ratios=(3, 2), sharex=True)
    cycles_per_ms = network.config.clocks.core_mhz * 1000
    _draw_layers(layers, counters, cycles_per_ms)
    _draw_engines(engines, network, cycles_per_ms)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def _draw_layers(axes: Axes, counters: Sequence[LayerCounters], cycles_per_ms: float) -> None:
    ran = [layer for layer in counters if layer.total]
    widths = [layer.total / cycles_per_ms for layer in ran]
    starts = [sum(widths[:index]) for index in range(len(ran))]
    below = [0.0] * len(ran)
    for counter, (label, colour) in ACTIVITIES.items():
        shares = [100 * layer.cycles[counter] / layer.total for layer in ran]
        axes.bar(
            starts,
            shares,
            widths,
            below,
            align="edge",
            label=label,
            color=colour,
            ec="white",
            lw=0.4,
        )
        below = [bottom + share for bottom, share in zip(below, shares, strict=True)]
    for layer, start, width in zip(ran, starts, widths, strict=True):
        if width >= _NAMED_SHARE * sum(widths):
            style = {"color": "white", "fontsize": 8, "rotation": 90, "ha": "center"}
            axes.text(start + width / 2, 2, layer.name, style, parse_math=False, clip_on=True)
    axes.set(title="The array in each layer, or what it waits for (hardware counters)", ylabel="%")
    axes.margins(0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_engines(axes: Axes, network: Network, cycles_per_ms: float) -> None:
    bars: dict[Kind, list[tuple[float, float]]] = {kind: [] for kind in _ENGINES}
    if not network.config.array.depthwise_lanes:
        del bars[Kind.DEPTHWISE]
    elapsed = 0
    for program in network.programs:
        descriptors = decode_table(program.table)
        for descriptor, (start, stop) in zip(
            descriptors, spans(network.config, descriptors), strict=True
        ):
            bars[descriptor.kind].append(
                ((elapsed + start) / cycles_per_ms, (stop - start) / cycles_per_ms)
            )
        elapsed += program.predicted_cycles
    for row, mine in enumerate(bars.values()):
        axes.broken_barh(mine, (row - 0.35, 0.7), facecolors=("#37474f", "#78909c"))
    axes.set_yticks(range(len(bars)), [_ENGINES[kind] for kind in bars])
    axes.set(title="Descriptors on each engine (cycle model)", xlabel="ms")
    axes.invert_yaxis()
