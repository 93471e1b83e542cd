"""`firelane profile`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from hw.spec.errors import UserError, printable
from sw import Accelerator, fln
from sw.bench.timeline import ACTIVITIES, FORMATS, draw_timeline
from sw.cli import options
from sw.cli.report import print_json, print_lines, rate_lines
from sw.driver.host_time import ARM_SLOWDOWN, FrameRate, host_ms, sample_input
from sw.driver.loaded import LayerCounters
from sw.frame.linking import frame_programs
from sw.inputs import read_inputs
from sw.threads import one_blas_thread
from sw.view.summary import format_time, milliseconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", type=Path, metavar="NET.fln")
    add("image", type=Path, nargs="?", metavar="INPUT", help="a typical photo, for the host's time")
    add("--backend", choices=("rtl", "cocotb", "pynq"), default="rtl", help="default: rtl")
    add("-o", "--output", type=options.output_file, metavar="OUT.png", help="draw a timeline too")
    options.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.output and args.output.suffix.lower() not in FORMATS:
        raise UserError(f"{args.output}: a picture's name must end in one of {', '.join(FORMATS)}")
    network = fln.load(args.network)
    if args.output and not network.programs:
        raise UserError(f"{args.network}: no layer runs on the accelerator, so it has no timeline")
    inputs = read_inputs([args.image], network.inputs) if args.image else {}
    # Neither the core's time nor a classifier's depends on the values, so tensors are only checked.
    image = inputs[0] if isinstance(inputs, list) else None
    codes = sample_input(network, image)
    # Noise may take a host layer out of its domain.
    with Accelerator.open(args.backend) as fpga, np.errstate(all="ignore"):
        loaded = fpga.load(network)
        result, counters = loaded.run(codes), loaded.counters()
    (cycles,), clock_mhz = result.cycles, result.clock_mhz
    assert clock_mhz
    slowdown = 1 if args.backend == "pynq" else ARM_SLOWDOWN
    with one_blas_thread():
        rate = FrameRate(milliseconds(cycles, clock_mhz), host_ms(network, image), slowdown)
    if args.output:
        draw_timeline(replace(network, programs=frame_programs(network)), counters, args.output)

    if args.json:
        layers = [
            {"name": each.name, "engine": each.engine, "cycles": each.total}
            | {counter.name.lower(): count for counter, count in each.cycles.items()}
            for each in counters
        ]
        facts = {
            "cycles": cycles,
            "latency_ms": rate.core_ms,
            "host_ms": rate.host_ms,
            "frames_per_second": rate.frames_per_second,
            "layers": layers,
            "random_weights": network.random_weights,
        }
        print_json(facts)
        return 0
    table = _table(counters) if counters else "No layer runs on the accelerator"
    lines = [table, "", format_time(cycles, clock_mhz), *rate_lines(rate)]
    if any(each.engine == "depthwise" for each in counters):
        lines.insert(2, "A depthwise layer counts only the cycles in which the array waits for it")
    print_lines(lines, random_weights=network.random_weights)
    return 0


def _table(counters: list[LayerCounters]) -> str:
    counts = [[each.total, *(each.cycles[counter] for counter in ACTIVITIES)] for each in counters]
    counts.append(list(map(sum, zip(*counts, strict=True))))
    labels = {"layer": [*(printable(each.name) for each in counters), "all"]}
    if any(each.engine != "array" for each in counters):
        labels["engine"] = [*(each.engine for each in counters), ""]
    rows = [(*texts, *row) for *texts, row in zip(*labels.values(), counts, strict=True)]
    busy, *stalls = (label for label, _ in ACTIVITIES.values())
    headings = [*labels, "cycles", busy, *(f"waits for\n{label}" for label in stalls)]
    return tabulate(rows, headings, intfmt=",", disable_numparse=[0])
