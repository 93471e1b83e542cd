"""A listing as text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from hw.spec.errors import printable
from sw.layers.base import format_shape
from sw.view.listing import Listing

#: Each table's keys and headings, after the index and name. A row that lacks the first is left out.
TABLES = (
    {
        "type": "type",
        "group": "partition",
        "input_ids": "in",
        "input_shapes": "input",
        "output_ids": "out",
        "output_shapes": "output",
        "operations": "operations",
        "parameters": "parameters",
    },
    {
        "kernel": "kernel",
        "stride": "stride",
        "padding": "padding",
        "activation": "activation",
        "pool": "pool",
        "split": "split",
        "engine": "engine",
        "algorithm": "algorithm",
        "predicted_cycles": "cycles",
    },
    {
        "input_address": "input at",
        "input_bytes": "bytes",
        "output_address": "output at",
        "output_bytes": "bytes",
        "weight_address": "weights at",
        "weight_bytes": "bytes",
    },
    {
        "winograd_weights": "Winograd weights",
        "winograd_inputs": "Winograd inputs",
        "winograd_outputs": "Winograd outputs",
    },
)
#: A bar has one mark for each decibel, up to this many.
MOST_DECIBELS = 50


def tables(listing: Listing) -> list[str]:
    layers = listing.layers()
    return [
        _table(rows, {"index": "#", "name": "layer"} | columns)
        for columns in TABLES
        if (rows := [layer for layer in layers if next(iter(columns)) in layer])
    ]


def noise_table(layers: Sequence[Mapping[str, Any]], heading: str = "layer") -> str:
    """Signal-to-noise ratios with bars. Noise accumulates, so look for where the ratio falls."""
    ratios = [math.inf if layer["snr_db"] is None else layer["snr_db"] for layer in layers]
    rows = [
        {
            "name": layer["name"],
            "ratio": ratio,
            "bar": "#" * round(min(max(ratio, 0), MOST_DECIBELS)),
        }
        for layer, ratio in zip(layers, ratios, strict=True)
    ]
    return _table(rows, {"name": heading, "ratio": "signal to noise, dB", "bar": ""})


def _table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    cells = [[_cell(key, row[key]) for key in columns] for row in rows]
    numeric = [all(type(row[key]) in {int, float} for row in rows) for key in columns]
    aligned = ["right" if each else "left" for each in numeric]
    return tabulate(cells, list(columns.values()), disable_numparse=True, colalign=aligned)


def _cell(key: str, value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else ""
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.1f}"
        case {"memory": memory, "offset": offset}:
            return f"{memory}+{offset:#x}..{value['end']:#x}"
        case list() if key.endswith("shapes"):
            return " ".join(map(format_shape, value))
        case tuple() if key != "padding":
            return format_shape(value)
        case list() | tuple():
            return ",".join(map(str, value))
        case _:
            return "" if value == "none" and key != "name" else printable(value)
