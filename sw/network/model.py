"""A compiled network: partitions of layers that the core and the host compute in turn."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.config import Config
from hw.spec.errors import UserError
from sw.images import (
    ImageSource,
    Preprocessing,
    default_resize,
    image_port,
    read_pixels,
    takes_images,
)
from sw.layers import Affine
from sw.layers.base import Floats, Layer, Shape, batch_size, run_batch
from sw.layers.ports import Port
from sw.network.accuracy import Accuracy
from sw.network.box_format import BoxFormat
from sw.network.frame_scaling import FrameScaling
from sw.network.golden import Codes, run_golden
from sw.network.input_range import check_input_range
from sw.network.program import Program
from sw.network.quantized import QuantizedGraph, QuantizedTensor

#: Batches by tensor name. Those that the core reads or writes are unsigned codes, as
#: [batch, height, width, channels]; those that only the host knows are floats, channels first.
Batches = Mapping[str, NDArray[Any]]
#: Computes the accelerator's partition of this index, from its inputs' codes.
PartitionRunner = Callable[[int, dict[str, NDArray[np.uint8]]], Mapping[str, Codes]]

#: The kinds of file that a network is compiled from, which saving it must not replace.
_SOURCE_SUFFIXES = {
    *(".onnx", ".tflite", ".prototxt", ".caffemodel", ".binaryproto", ".yaml", ".yml"),
    *(".pt", ".pth", ".npy", ".npz"),
}


@dataclass(frozen=True)
class HostPartition:
    """A partition that the host computes in floating point."""

    layers: tuple[Layer, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class QuantizedModel:
    """A model in 8 bits, for any core."""

    groups: tuple[QuantizedGraph | HostPartition, ...]  #: The partitions, in running order.
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    shapes: dict[str, Shape]  #: Of every tensor, with at least three axes.
    #: How images become the model's input, if that is known.
    preprocessing: Preprocessing | None = None
    #: The input codes are RGB pixels, as `preprocessing` is folded into the first convolutions.
    takes_pixels: bool = False
    random_weights: bool = False
    #: By input tensor: the scaling and shifting that comes before it is rounded to codes.
    normalizations: dict[str, Affine] = field(default_factory=dict)
    #: By input tensor: its least and greatest calibrated value, after `normalizations`.
    input_ranges: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    accuracy: Accuracy | None = None  #: Unless the compiler had no inputs to check with.
    frame: FrameScaling | None = None  #: Set if the core scales a camera's frames to the input.
    box_format: BoxFormat | None = None  #: Set for a detector.
    labels: tuple[str, ...] = ()  #: The names of the classes.

    @property
    def graphs(self) -> list[QuantizedGraph]:
        """The accelerator's partitions. Most networks have one."""
        return [partition for partition in self.groups if isinstance(partition, QuantizedGraph)]

    @property
    def host_layers(self) -> list[Layer]:
        return [
            layer
            for part in self.groups
            if isinstance(part, HostPartition)
            for layer in part.layers
        ]

    @property
    def resize(self) -> str:
        """How images of another size are placed in the input: one of `RESIZE_MODES`."""
        stored = self.preprocessing.resize if self.preprocessing else None
        return stored or default_resize(self.outputs)

    def input_formats(self) -> dict[str, QuantizedTensor | None]:
        """By tensor. An input has no format, and stays in floats, if the host reads it."""
        read = {name for layer in self.host_layers for name in layer.inputs}
        read.update(port.tensor for port in self.outputs)
        names = [port.tensor for port in self.inputs]
        return {name: None if name in read else self._format(name) for name in names}

    def encode_images(self, images: Sequence[ImageSource]) -> Batches:
        """Resizes and preprocesses images, and returns what `execute` takes."""
        port = image_port(self.inputs)
        if self.preprocessing is None:
            raise UserError(
                "this network does not know how to preprocess images: give it tensors, or "
                "compile it with --preprocess, or with --mean and --std"
            )
        pixels = read_pixels(images, port, self.resize)
        if self.takes_pixels:
            return {port.tensor: pixels}
        tensors = {port.name: port.from_tensor(self.preprocessing.apply(pixels))}
        return self.encode_tensors(tensors, check_range=False)

    def encode_tensors(self, tensors: Batches, *, check_range: bool = True) -> Batches:
        """Takes batches exactly as the source model does, and returns what `execute` takes.

        Values beyond the calibrated range saturate. A tensor far outside it is refused, unless
        `check_range` is false.
        """
        encoded: dict[str, NDArray[Any]] = {}
        for port, tensor in zip(self.inputs, self.input_formats().values(), strict=True):
            values = port.to_tensor(port.checked_batch(tensors))
            values = values.reshape(-1, *self.shapes[port.tensor])
            if check_range and not self.random_weights and (ends := self._input_range(port)):
                check_input_range(port.name, values, *ends, image=takes_images(self.inputs))
            if normalization := self.normalizations.get(port.tensor):
                values = normalization.forward(values)
            if self.takes_pixels and self.preprocessing is not None:
                encoded[port.tensor] = _rounded(self.preprocessing.undo(values))
            else:
                encoded[port.tensor] = values if tensor is None else quantized(values, tensor)
        return encoded

    def execute(self, inputs: Batches, run_partition: PartitionRunner | None = None) -> Batches:
        """Runs each partition, by default on the golden model. Returns every one's outputs."""
        graphs, known, index = self.graphs, dict(inputs), 0
        run_partition = run_partition or (lambda index, codes: run_golden(graphs[index], codes))
        for partition in self.groups:
            if isinstance(partition, HostPartition):
                floats = {name: self.as_floats(name, known[name]) for name in partition.inputs}
                known |= run_batch(
                    partition.layers, floats, partition.outputs, batch_size(inputs.values())
                )
            else:
                codes = {
                    name: as_codes(known[name], partition.tensors[name])
                    for name in partition.inputs
                }
                known.update(run_partition(index, codes))
                index += 1
        names = [name for partition in self.groups for name in partition.outputs]
        return {name: known[name] for name in (*names, *(port.tensor for port in self.outputs))}

    def decode(self, results: Batches) -> dict[str, Floats]:
        """Turns what `execute` gives into float batches, by the model's output names."""
        return {
            port.name: port.from_tensor(self.as_floats(port.tensor, results[port.tensor]))
            for port in self.outputs
        }

    def as_floats(self, name: str, batch: NDArray[Any]) -> Floats:
        """The real values of a batch of this tensor, channels first."""
        tensor = self._format(name)
        if tensor is None or batch.dtype.kind == "f":
            return batch
        exact = (batch / 2.0 ** (tensor.bits - 8) - tensor.zero_point) * tensor.scale
        # In one memory order on every back end, as that sets the order in which numpy sums.
        return np.asarray(exact.transpose(0, 3, 1, 2), np.float32, order="C")

    def _input_range(self, port: Port) -> tuple[Floats, Floats] | None:
        """The model's input values that become the codes 0 and 255, or that calibration saw."""
        codes = np.zeros((2, 1, 1, self.shapes[port.tensor][0]), np.uint8)
        codes[1] = 255
        if self._format(port.tensor) is None:
            if port.tensor not in self.input_ranges:
                return None
            ends = np.stack(self.input_ranges[port.tensor])
        elif self.takes_pixels and self.preprocessing is not None:
            ends = self.preprocessing.apply(codes)
        else:
            ends = self.as_floats(port.tensor, codes)
        if normalization := self.normalizations.get(port.tensor):
            if not normalization.scale.all():
                return None
            ends = (ends - normalization.shift) / normalization.scale
        return ends.min(axis=0), ends.max(axis=0)

    def _format(self, name: str) -> QuantizedTensor | None:
        return next((graph.tensors[name] for graph in self.graphs if name in graph.tensors), None)


@dataclass(frozen=True, kw_only=True, repr=False)
class Network(QuantizedModel):
    """The content of a `.fln`: a model, scheduled for one configuration of the core."""

    config: Config
    programs: tuple[Program, ...]  #: One for each of `graphs`.
    #: Scales frames, in front of the first program and in its run. Set if `frame` is.
    scaler: Program | None = None
    #: It came from a file of an earlier architecture revision. The bitstream has been built again
    #: since, and may have other parameters than `config`.
    upgraded: bool = False

    @property
    def predicted_cycles(self) -> int:
        scaling = self.scaler.predicted_cycles if self.scaler else 0
        return scaling + sum(program.predicted_cycles for program in self.programs)

    # Files and views are built on this class, so the methods below import them when called.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.fln` file."""
        from sw import fln  # noqa: PLC0415

        target = Path(os.path.realpath(path))
        if target.suffix.lower() in _SOURCE_SUFFIXES and target.is_file():
            raise UserError(f"{path}: a network cannot replace a {target.suffix} file; use .fln")
        fln.save(self, path)

    def __repr__(self) -> str:
        from sw.view.summary import network_summary  # noqa: PLC0415

        return "\n".join(network_summary(self))

    def _repr_html_(self) -> str:
        """What a notebook shows: the summary and the graph."""
        from sw.view.notebook import network_html  # noqa: PLC0415

        return network_html(self)


def quantized(values: Floats, tensor: QuantizedTensor) -> NDArray[np.uint8]:
    """The codes of a batch, channels last."""
    # In float32 and before the zero point, so that ties round as in a QDQ model.
    levels = np.rint(values.transpose(0, 2, 3, 1) / tensor.scale.astype(np.float32))
    return _rounded(levels + tensor.zero_point)


def as_codes(batch: NDArray[Any], tensor: QuantizedTensor) -> NDArray[np.uint8]:
    """A batch that the host or the core gave, as the core takes it."""
    return quantized(batch, tensor) if batch.dtype.kind == "f" else batch


def _rounded(exact: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(exact).clip(0, 255).astype(np.uint8, order="C"))
