"""The compiler's pipeline: passes, calibration, quantisation, check and scheduling."""

from functools import lru_cache

from hw.spec.config import Config
from sw.check import Attempt, Remedies, check_and_repair
from sw.frame.compiling import with_frame
from sw.graph import Graph
from sw.images import Preprocessing
from sw.network import Network, QuantizedModel
from sw.passes import WINDOW_BYTES, FusedGraph, fuse_graph
from sw.quantize import CalibrationInputs, Statistics, calibration_set, gather_statistics, quantize
from sw.quantize.subsampling import skip_unread_pixels
from sw.scheduling import schedule_model
from sw.threads import one_blas_thread

__all__ = ["compile_network", "quantize_model", "schedule_model"]


def compile_network(
    graph: Graph,
    config: Config,
    *,
    calibration: CalibrationInputs | None = None,
    preprocessing: Preprocessing | None = None,
    winograd: str = "auto",
    accept_loss: bool = False,
    frame: tuple[int, int] | None = None,
    frame_bgr: bool = False,
) -> Network:
    """`frame` is the width and height of camera frames, which the core is then to scale."""
    # The rest of the scratchpad holds outputs, and what rounds a window up to whole words.
    window_bytes = config.buffers.scratchpad_words * config.word_bytes * 7 // 8
    model = quantize_model(
        graph, calibration, preprocessing, accept_loss=accept_loss, window_bytes=window_bytes
    )
    if frame:
        model = with_frame(model, frame, bgr=frame_bgr)
    return schedule_model(model, config, winograd)


def quantize_model(
    source: Graph,
    calibration: CalibrationInputs | None = None,
    preprocessing: Preprocessing | None = None,
    *,
    accept_loss: bool = False,
    window_bytes: int = WINDOW_BYTES,
) -> QuantizedModel:
    """Everything before scheduling. The check repeats the steps with each repair that it tries.

    No `calibration` is needed with random weights, nor for a model that is already quantised.
    """
    source.require_weights()
    inputs = calibration_set(source, calibration, preprocessing)
    images = inputs.preprocessing if inputs.on_images else None

    @lru_cache(maxsize=1)
    def calibrated(
        fitted: tuple[int, ...], on_host: frozenset[str]
    ) -> tuple[FusedGraph, Statistics]:
        fused = fuse_graph(source, images, on_host=on_host, window_bytes=window_bytes)
        return fused, gather_statistics(fused, calibration, inputs, fitted)

    def attempt(fitted: tuple[int, ...], remedies: Remedies) -> Attempt:
        fused, statistics = calibrated(fitted, remedies.on_host)
        model = quantize(
            fused, statistics, inputs.preprocessing, remedies.channel_tables, remedies.headroom
        )
        return Attempt(source, fused, model, remedies)

    with one_blas_thread():
        if inputs.count:
            model = check_and_repair(source, inputs, attempt, accept_loss=accept_loss)
        else:
            model = attempt((), Remedies()).model
    return skip_unread_pixels(model)
