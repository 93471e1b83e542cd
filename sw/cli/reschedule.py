"""`firelane reschedule`: moves a compiled network to another core, or to this release."""

import argparse
from dataclasses import replace
from pathlib import Path

from hw.spec.errors import blaming
from hw.spec.target import add_target_options, config_from
from sw import fln
from sw.cli import options
from sw.cli.report import print_lines
from sw.scheduling import reschedule
from sw.view.summary import network_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", type=Path, metavar="NET.fln")
    parser.add_argument(
        "-o", "--output", type=options.output_file, required=True, metavar="NEW.fln"
    )
    options.add_winograd_option(parser)
    add_target_options(parser, default="the network's own")


def run(args: argparse.Namespace) -> int:
    stored, moves = fln.read(args.network).network, bool(args.board or args.config)
    config = config_from(args) if moves else stored.config
    with blaming(args.network):
        network = reschedule(stored, config, args.winograd)
    replace(network, upgraded=stored.upgraded and not moves).save(args.output)
    print_lines([f"Wrote {args.output}", *network_summary(network)])
    return 0
