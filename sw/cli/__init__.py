"""The `firelane` command."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from hw.spec.command import exit_status
from hw.spec.files import protect_input, refuse_input
from sw.driver import DeviceError

#: Each module has `add_arguments(parser)` and `run(args)`. Only the chosen one is imported, as a
#: board lacks what the compiler needs.
COMMANDS = {
    "build": ("hw.build", "write the core's Verilog and all that Vivado needs"),
    "compile": ("sw.cli.compile", "quantise and schedule a model"),
    "reschedule": ("sw.cli.reschedule", "move a compiled network to another core or release"),
    "run": ("sw.cli.run", "run a compiled network, or a model in floating point"),
    "eval": ("sw.cli.eval", "compare a compiled network with its source model, or with labels"),
    "inspect": ("sw.cli.inspect", "list the layers of a model or a compiled network"),
    "graph": ("sw.cli.graph", "draw a model or a compiled network"),
    "profile": ("sw.cli.profile", "show where a compiled network's cycles go"),
    "bench": ("sw.cli.bench", "time well-known networks on the generated Verilog"),
    "explore": ("sw.cli.explore", "find the best configuration for a model and a board"),
    "selftest": ("sw.cli.selftest", "check a board, and measure its speed"),
}
#: The options that name a file to write. Any other path in a command line is an input.
OUTPUT_OPTIONS = ("output", "waveform")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # With a read-only home it warns at length, and then works in a temporary folder.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    return exit_status(lambda: _dispatch(arguments), failures=(DeviceError,))


def _dispatch(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="firelane", description="A CNN accelerator for Zynq.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            module = importlib.import_module(module_name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    _protect_inputs(args)
    return int(args.run(args))


def _protect_inputs(args: argparse.Namespace) -> None:
    """Refuses an output that is also an argument, before the work that would fill it."""
    arguments = dict(vars(args))
    outputs = [arguments.pop(key, None) for key in OUTPUT_OPTIONS]
    for value in arguments.values():
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path):
                protect_input(path)
    for path in filter(None, outputs):
        refuse_input(path)
