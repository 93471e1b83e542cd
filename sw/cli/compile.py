"""`firelane compile`."""

import argparse
from pathlib import Path

from hw.spec.errors import blaming
from sw import fln
from sw.cli import options
from sw.cli.inputs import read_inputs
from sw.cli.inspect import network_summary
from sw.cli.report import print_lines
from sw.cli.target import add_target_options, config_from
from sw.compiler import compile_network


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=options.output_file, required=True, metavar="NET.fln")
    add("--calibrate", type=Path, nargs="+", metavar="INPUTS", help="images, a folder or a .npy")
    add("--winograd", choices=("auto", "off", "2", "4"), default="auto", help="default: auto")
    add_target_options(parser)
    options.add_model_options(parser)
    options.add_preprocessing_options(parser)


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    graph = options.model_from(args)
    calibration = read_inputs(args.calibrate, graph.inputs) if args.calibrate else None
    with blaming(args.model):
        network = compile_network(
            graph,
            config,
            calibration=calibration,
            preprocessing=options.preprocessing_from(args),
            winograd=args.winograd,
        )
    fln.save(network, args.output)
    print_lines(
        [f"Wrote {args.output}", *network_summary(network)], random_weights=network.random_weights
    )
    return 0
