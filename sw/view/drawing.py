"""A listing as a Graphviz graph. The library brings Graphviz with it."""

import html

from pygraphviz import AGraph

from hw.spec.errors import printable
from hw.spec.progress import busy
from sw.layers.activations import FUNCTIONS
from sw.layers.base import format_shape
from sw.view.listing import DATA, Listing, Row, function_name

FONT = {"fontname": "sans-serif", "fontsize": 11}
DATA_STYLE = {"shape": "ellipse", "style": "filled", "fillcolor": "white"}
PARTITION_COLOURS = {"accelerator": "#f2f7fc", "host": "#fdf6ee"}
OTHER_PARTITION_COLOUR = "#f5f5f5"
#: Types that do like work share a colour, whichever format names them.
TYPES_BY_COLOUR = {
    "#9ecae1": "Conv Convolution",
    "#c6dbef": "Deconv Deconvolution Upsample Interpolate Mosaic",
    "#bcbddc": "Dense InnerProduct",
    "#a1d99b": "MaxPool MaxPoolIndices AveragePool GlobalAverage Reduce Pooling",
    "#fee391": " ".join(
        ["Relu Clip PRelu FakeQuantize ReLU PReLU", *map(function_name, FUNCTIONS)]
    ),
    "#fdae6b": "Eltwise EltWise Sum Product",
    "#99d8c9": "Affine Lrn Normalize Standardize BatchNorm Bias Scale",
    "#f1b6da": "Concat Slice Split Crop",
    "#fc9272": "Softmax ArgMax PriorBox DetectionOutput",
}
COLOURS = {kind: colour for colour, kinds in TYPES_BY_COLOUR.items() for kind in kinds.split()}
OTHER_COLOUR = "#d9d9d9"
_STRAIGHTENING_VISITS = 100_000


def draw(listing: Listing, note: str = "") -> AGraph:
    """Makes a node for each layer, an edge for each tensor, and a cluster for each partition.

    Nodes have numbers for names, so that a user's text is only ever a label.
    """
    graph = AGraph(name="network", directed=True, strict=False, label=note, ranksep=0.3, **FONT)
    graph.node_attr.update(shape="box", style="filled,rounded", **FONT)
    graph.edge_attr.update(FONT, fontsize=9, color="#666666")
    # A TIDL file has rows for its inputs and outputs.
    has_data_rows = any(row.type == DATA for row in listing.rows)
    inputs, outputs = ((), ()) if has_data_rows else (listing.inputs, listing.outputs)
    producers: dict[str, str] = {}

    def connect(tensor: str, node: str) -> None:
        shape = listing.tensors[tensor].shape
        graph.add_edge(producers[tensor], node, label=format_shape(shape + (1,) * (3 - len(shape))))

    for index, port in enumerate(inputs):
        producers[port.tensor] = f"input{index}"
        graph.add_node(f"input{index}", label=_label(port.name), **DATA_STYLE)
    used = {row.partition for row in listing.rows if row.type != DATA}
    clusters = {
        number: _cluster(graph, number, listing.partitions[number]) for number in sorted(used)
    }
    for index, row in enumerate(listing.rows):
        node = f"layer{index}"
        (graph if row.type == DATA else clusters[row.partition]).add_node(node, **_attributes(row))
        for tensor in row.inputs:
            connect(tensor.name, node)
        producers |= {tensor.name: node for tensor in row.outputs}
    for index, port in enumerate(outputs):
        graph.add_node(f"output{index}", label=_label(port.name), **DATA_STYLE)
        connect(port.tensor, f"output{index}")
    return graph


def to_svg(graph: AGraph) -> bytes:
    """Lays the graph out and renders it."""
    # Straightening the columns takes most of the time. Graphviz runs `nslimit` iterations of it
    # for each node, and each visits every node, so this limit keeps that time constant.
    graph.graph_attr["nslimit"] = _STRAIGHTENING_VISITS / len(graph) ** 2
    with busy(f"Laying out {len(graph):,} nodes"):
        return bytes(graph.draw(format="svg", prog="dot"))


def _cluster(graph: AGraph, number: int, place: str) -> AGraph:
    kind = "partition" if place in PARTITION_COLOURS else "group"  # TIDL's own word.
    return graph.add_subgraph(
        name=f"cluster_{number}",
        label=f"{place}, {kind} {number}",
        labeljust="l",
        style="filled,rounded",
        color="#bbbbbb",
        fillcolor=PARTITION_COLOURS.get(place, OTHER_PARTITION_COLOUR),
    )


def _attributes(row: Row) -> dict[str, str]:
    if row.type == DATA:
        return {"label": _label(row.name), **DATA_STYLE}
    kernel = format_shape(row.details.get("kernel", ())) if row.type == "Conv" else ""
    fused = [row.details.get(key, "none") for key in ("engine", "algorithm", "activation", "pool")]
    summary = ", ".join(each for each in fused if each not in {"none", "array", "direct", "host"})
    return {
        "label": _label(row.name, f"{row.type} {kernel}".strip(), summary),
        "fillcolor": COLOURS.get(row.type, OTHER_COLOUR),
    }


def _label(*lines: str) -> str:
    """Escapes text, as Graphviz reads backslashes as commands and angle brackets as HTML."""
    plain = (
        html.escape(printable(line), quote=False).replace("\\", "\\\\") for line in lines if line
    )
    return "\\n".join(plain)
