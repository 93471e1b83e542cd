"""`firelane compile`: passes its options to `firelane.compile`, and saves the result."""

import argparse
from pathlib import Path

import firelane
from hw.spec.target import add_ddr_option, add_target_options
from sw.cli import detection, options
from sw.cli.report import print_lines, rate_lines
from sw.driver.host_time import FrameRate, host_ms
from sw.explore.other_core import faster_core
from sw.network import Network
from sw.threads import one_blas_thread
from sw.view.summary import format_time, milliseconds, network_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=options.output_file, required=True, metavar="NET.fln")
    add("--calibrate", type=Path, nargs="+", metavar="INPUTS", help="images, a folder or a .npy")
    add("--accept-loss", action="store_true", help="compile even if int8 is far from float")
    options.add_winograd_option(parser)
    add("--frame", metavar="WxH", help="have the accelerator scale camera frames of this size")
    add("--frame-bgr", action="store_true", help="the camera's arrays are B,G,R, as in OpenCV")
    detection.add_layout_options(parser)
    add_target_options(parser)
    add_ddr_option(parser)
    options.add_model_options(parser)
    options.add_preprocessing_options(parser)


def run(args: argparse.Namespace) -> int:
    keywords = {key: value for key, value in vars(args).items() if key not in {"run", "output"}}
    network = firelane.compile(**keywords)
    network.save(args.output)
    core_ms = milliseconds(network.predicted_cycles, network.config.clocks.core_mhz)
    with one_blas_thread():
        rate = FrameRate(core_ms, host_ms(network))
    print_lines([f"Wrote {args.output}", *network_summary(network), *rate_lines(rate)])
    # A fixed algorithm may be one that the other core lacks, and makes the comparison unfair.
    if args.winograd == "auto":
        _mention_faster_core(network, instead_of_config=args.config is not None)
    return 0


def _mention_faster_core(network: Network, *, instead_of_config: bool) -> None:
    if (faster := faster_core(network)) is None:
        return
    name, time = faster.config.name, format_time(faster.cycles, faster.config.clocks.core_mhz)
    option = f"--board {name}{' in place of --config' if instead_of_config else ''}"
    print_lines(
        [
            f"The {name} core, for the same board, would be faster: {time}",
            f"To use it, give {option} to `firelane compile` and to `firelane build`",
        ]
    )
