"""The shapes of the benchmark's networks, with batch normalisation already folded."""

from sw.bench.sketch import Sketch
from sw.graph import Graph

CLASSES = 1000


def _fire(net: Sketch, source: str, index: int, squeeze: int, expand: int, stride: int = 1) -> str:
    """A stride makes the squeeze 3x3, as in ZynqNet."""
    kernel = 1 if stride == 1 else 3
    squeezed = net.conv(
        source, squeeze, kernel, stride, name=f"fire{index}/squeeze{kernel}x{kernel}"
    )
    return net.concat(
        *(net.conv(squeezed, expand, k, name=f"fire{index}/expand{k}x{k}") for k in (1, 3))
    )


def squeezenet(version: str = "1.1", size: tuple[int, int] = (227, 227)) -> Graph:
    """Iandola et al., 2016."""
    channels, kernel, pooled = {"1.0": (96, 7, (4, 8)), "1.1": (64, 3, (3, 5))}[version]
    net = Sketch((3, *size))
    top = net.pool(net.conv(net.input, channels, kernel, 2, same=False, name="conv1"), 3, ceil=True)
    for index in range(2, 10):
        top = _fire(net, top, index, index // 2 * 16, index // 2 * 64)
        top = net.pool(top, 3, ceil=True) if index in pooled else top
    return net.finish(net.average(net.conv(top, CLASSES, name="conv10")))


def zynqnet() -> Graph:
    """Gschwend, 2016."""
    net = Sketch((3, 256, 256))
    top = net.conv(net.input, 64, 3, 2)
    squeezes, expands = (16, 16, 32, 32, 64, 64, 112, 112), (64, 64, 128, 128, 256, 192, 256, 368)
    for index, (squeeze, expand) in enumerate(zip(squeezes, expands, strict=True), 2):
        top = _fire(net, top, index, squeeze, expand, stride=2 - index % 2)
    return net.finish(net.average(net.concat(*(net.conv(top, 512, linear=True) for _ in range(2)))))


def resnet(depth: int, *, stride_first: bool = False) -> Graph:
    """He et al., 2015; 18 or 50.

    A bottleneck strides in its 3x3 layer, as in torchvision. With `stride_first` it strides in the
    1x1 layer before that, as in the authors' Caffe model.
    """
    net = Sketch((3, 224, 224))
    top = net.pool(net.conv(net.input, 64, 7, 2), 3, pad=(1, 1))
    for stage, blocks in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
        width = 64 << stage
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            if depth == 18:
                branch = net.conv(net.conv(top, width, 3, stride), width, 3, linear=True)
            else:
                first, second = (stride, 1) if stride_first else (1, stride)
                middle = net.conv(net.conv(top, width, 1, first), width, 3, second)
                branch = net.conv(middle, 4 * width, linear=True)
            if net.channels(top) != net.channels(branch):
                top = net.conv(top, net.channels(branch), 1, stride, linear=True)
            top = net.activate(net.add(top, branch))
    return net.finish(net.dense(net.average(top), CLASSES))


def mobilenet_v1() -> Graph:
    """Howard et al., 2017."""
    net = Sketch((3, 224, 224))
    top = net.conv(net.input, 32, 3, 2)
    for channels in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        widens = channels > max(net.channels(top), 64)
        top = net.conv(net.depthwise(top, 2 if widens else 1), channels)
    return net.finish(net.dense(net.average(top), CLASSES))


def mobilenet_v2() -> Graph:
    """Sandler et al., 2018."""
    net = Sketch((3, 224, 224), "relu6")
    top = net.conv(net.depthwise(net.conv(net.input, 32, 3, 2), 1), 16, linear=True)
    for channels, blocks, stride in (
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ):
        for block in range(blocks):
            expanded = net.depthwise(net.conv(top, 6 * net.channels(top)), 1 if block else stride)
            branch = net.conv(expanded, channels, linear=True)
            top = net.add(top, branch) if block else branch
    return net.finish(net.dense(net.average(net.conv(top, 1280)), CLASSES))


#: The 1x1, reduced 3x3, 3x3, reduced 5x5, 5x5 and pooled channels of each module, by stage.
_INCEPTIONS = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def googlenet() -> Graph:
    """Szegedy et al., 2014, without the two LRN layers, which would run on the host."""
    net = Sketch((3, 224, 224))
    top = net.conv(net.conv(net.pool(net.conv(net.input, 64, 7, 2), 3, ceil=True), 64), 192, 3)
    for stage in _INCEPTIONS:
        top = net.pool(top, 3, ceil=True)
        for ones, before_threes, threes, before_fives, fives, pooled in stage:
            top = net.concat(
                net.conv(top, ones),
                net.conv(net.conv(top, before_threes), threes, 3),
                net.conv(net.conv(top, before_fives), fives, 5),
                net.conv(net.pool(top, 3, 1, (1, 1)), pooled),
            )
    return net.finish(net.dense(net.average(top), CLASSES))


def tiny_yolo() -> Graph:
    """Tiny YOLO v2 for Pascal VOC: Redmon and Farhadi, 2016."""
    net = Sketch((3, 416, 416), "leaky")
    top = net.input
    for channels in (16, 32, 64, 128, 256):
        top = net.pool(net.conv(top, channels, 3), 2)
    top = net.pool(net.conv(top, 512, 3), 2, 1, (0, 1))
    top = net.conv(net.conv(top, 1024, 3), 1024, 3)
    return net.finish(net.conv(top, 125, linear=True), softmax=False)


def lenet() -> Graph:
    """LeCun et al., 1998, in Caffe's form."""
    net = Sketch((1, 28, 28))
    top = net.input
    for channels in (20, 50):
        top = net.pool(net.conv(top, channels, 5, same=False, linear=True), 2)
    return net.finish(net.dense(net.activate(net.dense(top, 500)), 10))


def u_net() -> Graph:
    """Ronneberger et al., 2015, at a quarter of the width, padded and with nearest upsampling."""
    net = Sketch((3, 256, 256))
    top, skips = net.input, []
    for channels in (16, 32, 64, 128):
        skips.append(net.conv(net.conv(top, channels, 3), channels, 3))
        top = net.pool(skips[-1], 2)
    top = net.conv(net.conv(top, 256, 3), 256, 3)
    for skip in reversed(skips):
        channels = net.channels(skip)
        joined = net.concat(net.upsample(net.conv(top, channels)), skip)
        top = net.conv(net.conv(joined, channels, 3), channels, 3)
    return net.finish(net.conv(top, 2, linear=True), softmax=False)
