"""What a loaded network offers, whichever back end computes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hw.spec.errors import UserError
from hw.spec.registers import Counter
from sw.detect.boxes import Detection
from sw.detect.finder import DEFAULT_OVERLAP, Decoder
from sw.detect.masks import Mask, MaskFinder
from sw.detect.reading import BoxReaders
from sw.driver.encoding import Encoded, Encoder, samples
from sw.frame.passes import GoldenScaler
from sw.images import ImageSource, takes_images
from sw.images.resizing import Size
from sw.layers.base import Floats
from sw.network import Batches, Network
from sw.network.frame_scaling import FRAME
from sw.network.readout import Memory, Readout, data_buffer, final_host_layers

Result = TypeVar("Result")
#: Makes a frame's result of the last program's data buffer, of the tensors that came before that
#: program, and of the image's size.
Reader = Callable[[Memory, Batches, Size | None], Result]
#: A model's only output, or its outputs by name.
Prediction = Floats | dict[str, Floats]
Images = ImageSource | Sequence[ImageSource]
#: A batch for the model's only input, or batches by input name.
Tensors = NDArray[Any] | Mapping[str, NDArray[Any]]

#: Inputs that `run_each` runs together. The golden model prepares its weights once for each batch.
_BATCH = 8


@dataclass(frozen=True)
class RunResult:
    """The golden back end has no core, and leaves all but `codes` empty."""

    codes: Batches  #: Every partition's outputs. `Network.decode` makes the model's outputs of it.
    #: For each input, from the start write to the interrupt, over all starts of the core.
    cycles: tuple[int, ...] = ()
    ddr_bytes: tuple[int, ...] = ()  #: For each input, reads and writes together.
    clock_mhz: float | None = None


@dataclass(frozen=True)
class LayerCounters:
    name: str
    cycles: dict[Counter, int]
    engine: str = "array"  #: As for `LayerEntry`.

    @property
    def total(self) -> int:
        return sum(self.cycles.values())


class LoadedNetwork(ABC):
    """`predict`, `detect` and `segment` take one image, or a list or 4-D array of them.

    Each has a streaming form, which takes any iterable of images and gives one result at a time.
    The core then works on the next image while the host deals with this one.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.encoder = Encoder(network)
        self.box_readers = BoxReaders(network)

    def predict(self, images: Images | Tensors) -> Prediction:
        """The model's output, with a batch axis for several images.

        It also takes tensors exactly as the source model does, batch axis first. A model with
        several outputs gives them by name.
        """
        if isinstance(images, Mapping):
            return self._predict_tensors(images)
        if isinstance(images, np.ndarray) and self._holds_tensors(images):
            return self._predict_tensors({self.network.inputs[0].name: images})
        if not _is_batch(images):
            return _for_each(self.stream, images)  # type: ignore[no-any-return]
        results = _for_each(self.stream, images)
        if not results:
            raise UserError("there are no images to predict for")
        if isinstance(results[0], dict):
            return {name: np.stack([each[name] for each in results]) for name in results[0]}
        return np.stack(results)

    def stream(self, images: Iterable[ImageSource]) -> Iterator[Prediction]:
        """What `predict` gives for each image, in order."""
        readout = self._readout

        def read(memory: Memory, earlier: Batches, _size: Size | None) -> Prediction:
            outputs = readout(memory, earlier)
            return outputs if len(outputs) > 1 else outputs.popitem()[1]

        return self._stream(map(self.encoder.encode, images), read)

    def detect(
        self,
        images: Images,
        *,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        decoder: Decoder | None = None,
    ) -> Any:
        """An image's `Detection`s, best first, or a list of them for each of several images.

        Args:
            images: One image, or a list or 4-D array of them.
            threshold: The least score. The default is 0.25, or 0.5 for SSD's layouts.
            overlap: A box is dropped if a better one of its class overlaps it by more than this,
                as intersection over union.
            decoder: Your own function from the outputs to boxes, scores and classes.
        """
        options: dict[str, Any] = {"threshold": threshold, "overlap": overlap, "decoder": decoder}
        return _for_each(lambda each: self.detect_stream(each, **options), images)

    def detect_stream(
        self,
        images: Iterable[ImageSource],
        *,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        decoder: Decoder | None = None,
    ) -> Iterator[list[Detection]]:
        """What `detect` gives for each image, in order."""
        read = self.box_readers.reader(threshold, overlap, decoder)
        return self._stream(map(self.encoder.encode, images), read)

    def segment(self, images: Images, *, threshold: float | None = None) -> Any:
        """The class of each of an image's pixels, or a list of such masks for several images.

        A model with one channel gives class 1 where its score reaches `threshold`, 0.5 by default.
        """
        return _for_each(lambda each: self.segment_stream(each, threshold=threshold), images)

    def segment_stream(
        self, images: Iterable[ImageSource], *, threshold: float | None = None
    ) -> Iterator[Mask]:
        """What `segment` gives for each image, in order."""
        net, readout = self.network, self._readout
        finder = MaskFinder(net.inputs, net.outputs, net.host_layers, net.resize, threshold)

        def read(memory: Memory, earlier: Batches, size: Size | None) -> Mask:
            assert size
            return finder.from_outputs(readout(memory, earlier), size)

        return self._stream(map(self.encoder.encode, images), read)

    def frame_buffer(self) -> NDArray[np.uint8]:
        """An array for a camera to fill, which is then not copied if it is the next image given.

        Ask for one for each frame. It keeps its pixels until that frame's result has come and the
        next frame is asked for.
        """
        return np.zeros(self.encoder.frame_input()[1], np.uint8)

    def run(self, codes: Batches) -> RunResult:
        """Takes what `Network.encode_images` or `Network.encode_tensors` gives."""
        self.encoder.check(codes)
        return self._run(codes)

    def run_each(self, inputs: Iterable[Batches]) -> Iterator[RunResult]:
        """As `run` for each batch of one. Neighbours that take the same path run together."""
        for names, alike in groupby(inputs, key=tuple):
            while batch := list(islice(alike, _BATCH)):
                result = self.run(
                    {name: np.concatenate([x[name] for x in batch]) for name in names}
                )
                for index, codes in enumerate(samples(result.codes)):
                    own = slice(index, index + 1)
                    yield RunResult(
                        codes, result.cycles[own], result.ddr_bytes[own], result.clock_mhz
                    )

    @abstractmethod
    def counters(self) -> list[LayerCounters]:
        """Where each layer's cycles went, for the last input that was run."""

    @abstractmethod
    def _run(self, codes: Batches) -> RunResult: ...

    @abstractmethod
    def _stream(self, inputs: Iterable[Encoded], read: Reader[Result]) -> Iterator[Result]: ...

    def _holds_tensors(self, array: NDArray[Any]) -> bool:
        """An array of three axes is meant as an image, so one of floats is refused as such."""
        return not takes_images(self.network.inputs) or (
            array.dtype != np.uint8 and array.ndim == 4
        )

    def _predict_tensors(self, tensors: Mapping[str, NDArray[Any]]) -> Prediction:
        codes = self.network.encode_tensors({k: np.asarray(v) for k, v in tensors.items()})
        outputs = self.network.decode(self.run(codes).codes)
        return outputs if len(outputs) > 1 else outputs.popitem()[1]

    @cached_property
    def _readout(self) -> Readout:
        return Readout(self.network)


class GoldenNetwork(LoadedNetwork):
    def counters(self) -> list[LayerCounters]:
        raise UserError("the golden back end counts no cycles: use rtl")

    def _run(self, codes: Batches) -> RunResult:
        return RunResult(self.network.execute(self._scaled(codes)))

    def _stream(self, inputs: Iterable[Encoded], read: Reader[Result]) -> Iterator[Result]:
        network, programs = self.network, self.network.programs
        body = network.groups[: -1 if final_host_layers(network) else None]
        for each in inputs:
            codes = self._scaled(each.codes)
            known = {**codes, **replace(network, groups=body, outputs=()).execute(codes)}
            memory = data_buffer(programs[-1], known) if programs else np.zeros(0, np.uint8)
            yield read(memory, known, each.size)

    def _scaled(self, codes: Batches) -> Batches:
        if FRAME not in codes:
            return codes
        return {self.network.inputs[0].tensor: self._scaler(codes[FRAME])}

    @cached_property
    def _scaler(self) -> GoldenScaler:
        assert self.network.frame
        return GoldenScaler(self.network.frame)


def _is_batch(images: Images) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim == 4
    return isinstance(images, Sequence) and not isinstance(images, str)


def _for_each(stream: Callable[[Any], Iterable[Any]], images: Images) -> Any:
    """The stream's one result for one image, and a list of them for several."""
    if _is_batch(images):
        return list(stream(images))
    (result,) = stream([images])
    return result
