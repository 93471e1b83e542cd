"""What is benchmarked, and the figures that it is set beside."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hw.spec.boards import XC7Z020, XCK26, Chip
from hw.spec.config import Config
from sw.bench import mobile, networks
from sw.bench.yolov5 import yolov5n
from sw.bench.yolov8 import yolov8n
from sw.compiler import compile_network
from sw.graph import Graph
from sw.network import Network
from sw.network.box_format import BoxFormat


@dataclass(frozen=True)
class Benchmark:
    graph: Callable[[], Graph]
    #: By chip, the figure that others measured on a board. docs/performance.md gives the sources.
    published_ms: Mapping[Chip, float] = field(default_factory=dict)
    frame: tuple[int, int] | None = None  #: The camera's width and height, if the core scales.
    detect: str | None = None  #: The layout of a detector's output.

    def compile(self, graph: Graph, config: Config) -> Network:
        """Compiles `graph`, which is what `self.graph` made."""
        network = compile_network(graph, config, frame=self.frame)
        return replace(network, box_format=BoxFormat(self.detect)) if self.detect else network


#: What each chip's published figures are.
PUBLISHED = {
    XC7Z020: "The published figures were measured on XC7Z020 boards.",
    XCK26: "The published figures were measured on a KV260, with Xilinx's DPU B4096 at 300 MHz.\n"
    "Its ResNet-50 is TensorFlow's, which has a tenth fewer operations.",
}
SUITE = {
    "squeezenet-1.1": Benchmark(networks.squeezenet, {XC7Z020: 70.5}),
    "resnet-18": Benchmark(partial(networks.resnet, 18), {XC7Z020: 26.3}),
    "resnet-50": Benchmark(partial(networks.resnet, 50), {XC7Z020: 100.9}),
    "resnet-50-v1": Benchmark(
        partial(networks.resnet, 50, stride_first=True), {XC7Z020: 100.9, XCK26: 10.6}
    ),
    "mobilenet-v1": Benchmark(networks.mobilenet_v1, {XC7Z020: 19.5, XCK26: 2.82}),
    "mobilenet-v2": Benchmark(networks.mobilenet_v2, {XC7Z020: 16.4, XCK26: 3.44}),
    "squeezenet-1.0": Benchmark(partial(networks.squeezenet, "1.0")),
    "zynqnet": Benchmark(networks.zynqnet),
    "googlenet": Benchmark(networks.googlenet),
    "tiny-yolo": Benchmark(networks.tiny_yolo),
    "yolov5n-320": Benchmark(yolov5n, frame=(640, 480), detect="yolov5"),
    "yolov8n-320": Benchmark(yolov8n),
    "efficientnet-b0": Benchmark(mobile.efficientnet_b0),
    "mobilenet-v3": Benchmark(mobile.mobilenet_v3),
    "shufflenet-v2": Benchmark(mobile.shufflenet_v2),
    "u-net": Benchmark(networks.u_net),
    "resnet-8": Benchmark(mobile.resnet_8),
    "keyword-spotter": Benchmark(mobile.keyword_spotter),
    "lenet": Benchmark(networks.lenet),
    "squeezenet-96x96": Benchmark(partial(networks.squeezenet, size=(96, 96))),
    "squeezenet-640x480": Benchmark(partial(networks.squeezenet, size=(480, 640))),
}
