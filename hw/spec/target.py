"""Chooses the configuration that a command works for: `--board`, `--config` and `--ddr`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from hw.spec.config import Config
from hw.spec.config_file import board_config, load_config, shipped_names
from hw.spec.errors import UserError
from hw.spec.measured_ddr import DdrSource, with_measured_ddr

DEFAULT_BOARD = "pynq-z2"
#: Ends the name of a board's second core, which is for networks with depthwise layers.
_MOBILE = "-mobile"


def choose_config(
    board: str | None = None,
    config: Config | str | os.PathLike[str] | None = None,
    ddr: DdrSource | None = None,
) -> Config:
    """Returns `config` if it is given, and otherwise the shipped configuration named `board`.

    If both are given, they must be for the same board. `ddr` is as for `with_measured_ddr`.
    """
    if config is None:
        return with_measured_ddr(board_config(DEFAULT_BOARD if board is None else board), ddr)
    chosen = config if isinstance(config, Config) else load_config(config)
    if board is not None and board_config(board).board != chosen.board:
        source = chosen.name if isinstance(config, Config) else config
        raise UserError(f"{source}: is for the board '{chosen.board}', but '{board}' was asked for")
    return with_measured_ddr(chosen, ddr)


def other_core(config: Config) -> Config | None:
    """If `config` is one of a board's two shipped cores, returns the other, with the same DDR."""
    names = config.board, config.board + _MOBILE
    if not set(names) <= set(shipped_names()):
        return None
    cores = [replace(board_config(name), measured_ddr=config.measured_ddr) for name in names]
    others = [core for core in cores if core != replace(config, name=core.name)]
    return others[0] if len(others) == 1 else None


def add_target_options(parser: argparse.ArgumentParser, default: str = DEFAULT_BOARD) -> None:
    """`default` is what the help says of a command line that has neither option."""
    add = parser.add_argument
    add("--board", metavar="NAME", help=f"a shipped configuration (default: {default})")
    add("--config", type=Path, metavar="FILE", help="your own configuration")


def add_ddr_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ddr",
        metavar="MB/S,NS|FILE",
        help="DDR's measured rate and latency, or a report of `selftest --json` that holds them",
    )


def config_from(args: argparse.Namespace) -> Config:
    """Reads the options of `add_target_options`, and `--ddr` if the command has it."""
    return choose_config(args.board, args.config, getattr(args, "ddr", None))
