"""Prints a row of docs/quantization.md's table for each ONNX classifier.

    FIRELANE_DATA=... python tools/accuracy.py [--preprocess NAME] MODEL.onnx ...

The float reference is ONNX Runtime's. Its own static int8 is tried with a scale for each filter and
two ways of calibrating, and the one that agrees with float more often is shown.
"""

import argparse
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

import firelane
from hw.spec.progress import progress
from sw.cli.label_list import read_labelled_list
from sw.frontend import load_model
from sw.layers.base import Floats
from sw.threads import one_blas_thread

Feed = dict[str, Floats]
METHODS = (quantization.CalibrationMethod.MinMax, quantization.CalibrationMethod.Percentile)


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def in_onnx_runtime(path: Path) -> Callable[[Feed], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without this, int8 sums can overflow on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: session.run(None, feed)[0]


def row(path: Path, preprocess: str, data: Path) -> str:
    images, labels = zip(*read_labelled_list(data / "eval.txt"), strict=True)
    calibration = sorted((data / "calibration").iterdir())
    graph, network = (
        load_model(path),
        firelane.compile(path, calibrate=calibration, preprocess=preprocess),
    )

    def feed(image: Path) -> Feed:
        return graph.image_batch([image], network.preprocessing)

    def classes(predict: Callable[[Feed], Any]) -> Any:
        return np.array([predict(feed(each)).argmax() for each in progress(images, path.stem)])

    exact = classes(in_onnx_runtime(path))
    with firelane.Accelerator.open("golden") as golden, one_blas_thread():
        net = golden.load(network)
        ours = np.array([np.argmax(net.predict(each)) for each in progress(images, path.stem)])
    theirs = []
    with TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        # A scale for each filter needs opset 13.
        model = onnx.load(path)
        opset = max(13, *(each.version for each in model.opset_import))
        onnx.save(onnx.version_converter.convert_version(model, opset), source)
        for method in METHODS:
            reader = Reader(map(feed, calibration))
            quantization.quantize_static(
                source, result, reader, per_channel=True, calibrate_method=method,
                activation_type=quantization.QuantType.QUInt8,
            )  # fmt: skip
            theirs.append(classes(in_onnx_runtime(result)))
    best = max(theirs, key=lambda each: np.mean(each == exact))
    shares = [(exact, labels), (ours, labels), (ours, exact), (best, labels), (best, exact)]
    cells = [f"{np.mean(first == second):.1%}" for first, second in shares]
    return f"| {path.stem} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares int8 with float on labelled images.")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--preprocess", default="imagenet")
    args = parser.parse_args()
    for path in args.models:
        print(row(path, args.preprocess, Path(os.environ["FIRELANE_DATA"], "imagenet")), flush=True)


if __name__ == "__main__":
    main()
