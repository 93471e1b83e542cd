"""`firelane bench`."""

import argparse
import json
from dataclasses import replace
from typing import Any

from tabulate import tabulate

from hw.spec.boards import BOARDS
from hw.spec.config import Config
from hw.spec.config_file import board_config, suggestion
from hw.spec.errors import UserError
from hw.spec.progress import progress
from hw.spec.target import add_ddr_option, add_target_options, config_from, other_core
from sw.bench.measure import Workload, simulate, startup_cycles
from sw.bench.suite import PUBLISHED, SUITE
from sw.cli.options import add_json_option
from sw.compiler import schedule_model
from sw.detect import scenes
from sw.driver.host_time import ARM_SLOWDOWN, FrameRate, host_ms
from sw.view.summary import milliseconds

#: In MB/s and ns.
_SLOW_DDR = 1000, 700
#: The one shipped core that has a slower twin with one clock, and that twin.
_TWO_CLOCKS, _ONE_CLOCK = "pynq-z2", "pynq-z2-single-clock"
#: A JSON key, its heading and its format.
_COLUMNS = (
    ("network", "network", ""),
    ("cycles", "cycles", ","),
    ("latency_ms", "ms", ".2f"),
    ("other_core_cycles", "other core\ncycles", ","),
    ("other_core_ms", "other core\nms", ".2f"),
    ("published_ms", "published\nms", "g"),
    ("gops", "GOPS", ".0f"),
    ("ddr_bytes", "DDR bytes", ","),
    ("roofline_ratio", "times the\nroofline", ".2f"),
    ("model_error", "cycle model\nerror", "+.1%"),
    ("startup_cycles", "start-up\ncycles", ","),
    ("host_ms", "host\nms", ".3f"),
    ("frames_per_second", "frames\na second", ".0f"),
    ("slow_ddr_ms", "slow DDR\nms", ".2f"),
    ("single_clock_ms", "one clock\nms", ".2f"),
)
_NOTES = """
Simulated cycles at a rated {mhz:g} MHz, with seeded weights. Every output equals golden.
DDR has {source} {mb_per_s:,} MB/s and {latency_ns} ns. Slow DDR has {slow}.
Start-up is the cycle model's time until the first convolution begins.
Host time is this machine's for one frame, with {boxes} candidate boxes for a detector.
Frames a second assume that the board's host is {slowdown} times as slow."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"of {', '.join(SUITE)}")
    add_target_options(parser)
    add_ddr_option(parser)
    parser.add_argument(
        "--quick", action="store_true", help="leave out the other core, slow DDR and one clock"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    for name in args.networks:
        if name not in SUITE:
            raise UserError(f"no benchmark named '{name}'{suggestion(name, SUITE)}")
    config, names = config_from(args), args.networks or SUITE
    other = None if args.quick else other_core(config)
    rows = [
        _measure(name, config, other, quick=args.quick) for name in progress(names, "Benchmarks")
    ]
    mhz, measured = config.clocks.core_mhz, config.measured_ddr is not None
    ddr = {"mb_per_s": config.ddr.bytes_per_us, "latency_ns": config.ddr.latency_ns}
    if args.json:
        report = {"config": config.name, "clock_mhz": mhz, "ddr": ddr | {"measured": measured}}
        print(json.dumps(report | {"other_core": other and other.name, "results": rows}))
        return 0
    keys, headings, formats = zip(*(each for each in _COLUMNS if each[0] in rows[0]), strict=True)
    table = [[row[key] for key in keys] for row in rows]
    print(tabulate(table, headings, floatfmt=formats, intfmt=","))
    slow = "{:,} MB/s and {} ns".format(*_SLOW_DDR)
    source = "the measured" if measured else "an assumed"
    host = {"boxes": scenes.OBJECTS * scenes.BOXES_EACH, "slowdown": ARM_SLOWDOWN}
    print(_NOTES.format(mhz=mhz, source=source, slow=slow, **host, **ddr))
    if other:
        print(f"The other core is {other.name}, for the same board.")
    if any(row["published_ms"] for row in rows):
        print(PUBLISHED[BOARDS[config.board].chip])
    return 0


def _measure(name: str, config: Config, other: Config | None, *, quick: bool) -> dict[str, Any]:
    graph = SUITE[name].graph()
    workload, network = Workload.of(graph), SUITE[name].compile(graph, config)
    cycles, ddr_bytes = simulate(network)
    latency = milliseconds(cycles, config.clocks.core_mhz)
    rate = FrameRate(latency, host_ms(network))
    row = {
        "network": name,
        "cycles": cycles,
        "latency_ms": latency,
        "published_ms": SUITE[name].published_ms.get(BOARDS[config.board].chip),
        "gops": 2 * workload.products / latency / 1e6,
        "ddr_bytes": ddr_bytes,
        "roofline_ratio": latency / workload.roofline_ms(config),
        "model_error": network.predicted_cycles / cycles - 1,
        "startup_cycles": startup_cycles(network),
        "host_ms": rate.host_ms,
        "board_host_ms": rate.board_host_ms,
        "frames_per_second": rate.frames_per_second,
        "host_layers": [layer.name for layer in network.host_layers],
    }
    if other:
        cycles, _ = simulate(schedule_model(network, other))
        row |= {
            "other_core_cycles": cycles,
            "other_core_ms": milliseconds(cycles, other.clocks.core_mhz),
        }
    if not quick:
        slowed, _ = simulate(network, _SLOW_DDR)
        row["slow_ddr_ms"] = milliseconds(slowed, config.clocks.core_mhz)
    if not quick and (single := _single_clock(config)):
        cycles, _ = simulate(schedule_model(network, single))
        row["single_clock_ms"] = milliseconds(cycles, single.clocks.core_mhz)
    return row


def _single_clock(config: Config) -> Config | None:
    """Returns the one-clock twin of this core, with the same board and DDR, if it has one."""
    if config.fingerprint != board_config(_TWO_CLOCKS).fingerprint:
        return None
    return replace(board_config(_ONE_CLOCK), board=config.board, measured_ddr=config.measured_ddr)
