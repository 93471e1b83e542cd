"""`firelane explore`."""

import argparse
import json
from dataclasses import asdict, astuple
from pathlib import Path

import yaml
from tabulate import tabulate

from hw.spec.errors import blaming
from hw.spec.files import atomic_write
from hw.spec.target import add_target_options, config_from
from sw import fln
from sw.cli import options
from sw.compiler import quantize_model
from sw.explore import explore
from sw.graph import with_random_weights
from sw.network import QuantizedModel
from sw.view.summary import milliseconds

_HEADINGS = (
    *("channels", "lanes", "read\nports", "depthwise\nlanes", "Winograd"),
    *("scratchpad\nwords", "weight\nsteps", "table\nblocks", "depthwise\nsteps"),
    *("DSP", "BRAM36", "LUT", "FF", "URAM", "cycles", "ms"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL|NET.fln")
    add("-o", "--output", type=options.output_file, metavar="FILE", help="default: BOARD-best.yaml")
    add("--jobs", type=int, choices=range(1, 257), metavar="N", help="default: one for each core")
    add_target_options(parser)
    options.add_model_options(parser)
    options.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    start, model = config_from(args), _quantized(args)
    with blaming(args.model):
        trials = explore(model.graphs, start, args.jobs or -1)

    output = args.output or Path(f"{start.board}-best.yaml")
    best = asdict(trials[0].config) | {"name": output.stem}
    with atomic_write(output) as file:
        yaml.safe_dump(best, file, encoding="utf-8", sort_keys=False)

    if args.json:
        print(json.dumps({"output": str(output), "trials": [asdict(trial) for trial in trials]}))
        return 0
    rows = [
        (
            *astuple(trial.config.array),
            ", ".join(map(str, trial.config.winograd)) or "none",
            trial.config.buffers.scratchpad_words,
            trial.config.buffers.weight_steps,
            trial.config.buffers.table_blocks,
            trial.config.buffers.depthwise_steps if trial.config.array.depthwise_lanes else 0,
            *astuple(trial.size),
            trial.cycles,
            f"{milliseconds(trial.cycles, start.clocks.core_mhz):.2f}",
        )
        for trial in trials
    ]
    print(tabulate(rows, _HEADINGS, intfmt=",", floatfmt="g"))
    print(f"\nWrote {output}. These are estimates: `firelane build --synth` checks the size.")
    return 0


def _quantized(args: argparse.Namespace) -> QuantizedModel:
    """Seeded weights need no calibration, but only a compiled network has its repairs."""
    if args.model.suffix.lower() == ".fln":
        options.refuse_model_options(args)
        return fln.read(args.model).network
    graph = options.model_from(args)
    with blaming(args.model):
        return quantize_model(with_random_weights(graph, args.random_weights or 0))
