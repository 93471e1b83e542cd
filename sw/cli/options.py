"""Options that several commands share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from firelane.options import source_graph, stated_preprocessing, with_resize
from hw.spec.errors import UserError
from sw import Accelerator
from sw.driver import LoadedNetwork
from sw.graph import Graph
from sw.images import PRESETS, RESIZE_MODES, Preprocessing
from sw.network import Network
from sw.threads import one_blas_thread

#: The options that apply to a source model, and not to a compiled network.
MODEL_OPTIONS = (
    *("weights", "random_weights", "input_shape", "output_name"),
    *("preprocess", "mean", "std", "bgr", "resize"),
)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("source model")
    weights = group.add_mutually_exclusive_group()
    weights.add_argument("--weights", type=Path, metavar="FILE", help="the trained weights")
    weights.add_argument("--random-weights", type=int, metavar="SEED", help="use seeded weights")
    group.add_argument(
        "--input-shape",
        action="append",
        metavar="NAME=N,C,H,W",
        help="replace an input's shape; may be repeated",
    )
    group.add_argument(
        "--output-name",
        action="append",
        metavar="NAME",
        help="make this tensor an output, in place of the model's own; may be repeated",
    )


def add_preprocessing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preprocessing: (pixel - mean) / std, on 0 to 255").add_argument
    add(
        "--preprocess",
        choices=PRESETS,
        help="torchvision's mean and std; Caffe's mean, as B,G,R; 0 to 1; -1 to 1; 0 to 255",
    )
    add("--mean", metavar="R,G,B", help="or one value for all, or a .binaryproto")
    add("--std", metavar="R,G,B", help="or one value for all")
    add("--bgr", action="store_true", default=None, help="the model takes B,G,R channels")
    add("--resize", choices=RESIZE_MODES, help="default: crop for a classifier, else letterbox")


def add_winograd_option(parser: argparse.ArgumentParser) -> None:
    choices = "auto", "off", "2", "4"
    parser.add_argument("--winograd", choices=choices, default="auto", help="default: auto")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def model_from(args: argparse.Namespace, path: Path | None = None) -> Graph:
    """Imports the command's model, or that at `path`, with the options of `add_model_options`."""
    return source_graph(
        path or args.model, args.weights, args.random_weights, args.input_shape, args.output_name
    )


def preprocessing_from(args: argparse.Namespace, graph: Graph) -> Preprocessing | None:
    """Reads the options of `add_preprocessing_options`."""
    stated = stated_preprocessing(args.preprocess, args.mean, args.std, args.bgr)
    return with_resize(graph, stated, args.resize)


def given_model_options(args: argparse.Namespace) -> list[str]:
    given = (key for key in MODEL_OPTIONS if getattr(args, key, None) is not None)
    return ["--" + key.replace("_", "-") for key in given]


def refuse_model_options(args: argparse.Namespace) -> None:
    if given := given_model_options(args):
        raise UserError(f"{args.model}: {given[0]} applies to a source model, not a compiled one")


@contextmanager
def loaded(network: Network, backend: str, **options: Any) -> Iterator[LoadedNetwork]:
    """Opens a back end, and yields the network loaded on it."""
    threads = one_blas_thread() if backend == "golden" else nullcontext()
    with threads, Accelerator.open(backend, **options) as accelerator:
        yield accelerator.load(network)


def output_file(text: str) -> Path:
    """An argument type that checks an output's folder before the work that would fill it."""
    path = Path(text)
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{path}: there is no folder {path.parent}")
    return path
