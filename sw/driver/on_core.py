"""A network that runs on a core, with one start for each frame and partition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from hw.spec.errors import UserError
from hw.spec.registers import COUNTER_SLOTS
from sw.driver.core import Core, Run, buffer_sizes
from sw.driver.device import OutOfMemoryError
from sw.driver.encoding import Encoded
from sw.driver.loaded import GoldenNetwork, LayerCounters, LoadedNetwork, Reader, Result, RunResult
from sw.driver.pipeline import Frame, Pipeline, overlapped, stacked, unstacked
from sw.frame.linking import frame_programs
from sw.layers.base import batch_size
from sw.network import Batches, HostPartition, Network
from sw.network.frame_scaling import FRAME
from sw.network.model import as_codes
from sw.network.readout import Memory, stored_codes


class CoreNetwork(LoadedNetwork):
    def __init__(self, network: Network, core: Core) -> None:
        super().__init__(network)
        self._core, programs = core, frame_programs(network)
        try:
            #: One for each partition. The first takes frames if the core scales them.
            self._pipelines = [Pipeline(core, program) for program in programs]
        except OutOfMemoryError as error:
            needed = sum(sum(buffer_sizes(program)) for program in programs)
            reason = f"the network needs {needed:,} bytes of contiguous memory, but {error.message}"
            raise OutOfMemoryError(reason) from None
        self._last_first = self._pipelines[0]

    def frame_buffer(self) -> NDArray[np.uint8]:
        name, shape = self.encoder.frame_input()
        view = self._pipelines[0].next_workspace().input_array(name, shape)
        assert view is not None
        return view

    def counters(self) -> list[LayerCounters]:
        pipelines, run = [self._last_first, *self._pipelines[1:]], self._core.last_run
        if (
            self._core.running
            or run is None
            or run.resident.table is not pipelines[-1].resident.table
        ):
            raise UserError(
                "the counters hold the core's last run, which was not of this network, "
                "or is part of a stream that goes on"
            )
        if len(pipelines) == 1:
            return self._read_counters(pipelines[0])
        # Each partition has overwritten the counters of the one before, so they run once more.
        # Their cycles do not depend on the data.
        counters = []
        for pipeline in pipelines:
            self._core.execute(pipeline.next_workspace().resident)
            counters += self._read_counters(pipeline)
        return counters

    def _read_counters(self, pipeline: Pipeline) -> list[LayerCounters]:
        layers = pipeline.program.layers
        names = [layer.name for layer in layers]
        if len(names) > COUNTER_SLOTS:
            names[COUNTER_SLOTS - 1 :] = [f"{names[COUNTER_SLOTS - 1]} to {names[-1]}"]
        return [
            LayerCounters(name, self._core.read_counters(slot), layers[slot].engine)
            for slot, name in enumerate(names)
        ]

    def _run(self, codes: Batches) -> RunResult:
        count = batch_size(codes.values())
        cycles, ddr_bytes = [0] * count, [0] * count
        pipelines = [self._first(codes), *self._pipelines[1:]]

        def run_partition(index: int, inputs: Batches) -> Batches:
            pipeline = pipelines[index]
            frames = unstacked(codes if index == 0 and FRAME in codes else inputs)
            jobs = ((pipeline, frame, sample) for sample, frame in enumerate(frames))
            return stacked(list(overlapped(self._core, jobs, partial(read, pipeline), timed=True)))

        def read(pipeline: Pipeline, memory: Memory, run: Run, sample: int) -> Frame:
            cycles[sample] += run.cycles
            ddr_bytes[sample] += pipeline.ddr_bytes(run)
            places = pipeline.program.outputs
            return {name: stored_codes(place, memory) for name, place in places.items()}

        results = self.network.execute(self._as_inputs(codes), run_partition)
        return RunResult(results, tuple(cycles), tuple(ddr_bytes), self._core.device.clock_mhz)

    def _stream(self, inputs: Iterable[Encoded], read: Reader[Result]) -> Iterator[Result]:
        """The core works on the next frame's first partition while the host deals with this one."""
        if isinstance(self.network.groups[0], HostPartition) or not self._takes_codes:
            return (self._continued(read, each, {}) for each in inputs)
        jobs = ((self._first(each.codes), _only(each.codes), each) for each in inputs)
        if len(self._pipelines) == 1:
            return overlapped(self._core, jobs, lambda memory, _, each: read(memory, *each))
        return self._in_partitions(jobs, read)

    def _in_partitions(
        self, jobs: Iterable[tuple[Pipeline, Frame, Encoded]], read: Reader[Result]
    ) -> Iterator[Result]:
        def first_outputs(memory: Memory, run: Run, each: Encoded) -> tuple[Encoded, Batches]:
            return each, self._handed_on(memory, run)

        with closing(overlapped(self._core, jobs, first_outputs)) as frames:
            for each, outputs in frames:
                yield self._continued(read, each, outputs)

    def _continued(self, read: Reader[Result], each: Encoded, first_outputs: Batches) -> Result:
        """Runs a frame's partitions in turn, but for the first if its outputs are given."""

        def run_partition(index: int, inputs: Batches) -> Batches:
            if index == 0 and first_outputs:
                return first_outputs
            job = self._pipelines[index], _only(inputs), None
            (outputs,) = overlapped(self._core, [job], self._handed_on)
            return outputs

        inputs, graph = self._as_inputs(each.codes), self.network.graphs[-1]
        known = {**inputs, **self._before_last_start.execute(inputs, run_partition)}
        codes = {name: as_codes(known[name], graph.tensors[name]) for name in graph.inputs}
        job = self._pipelines[-1], _only(codes), None
        (result,) = overlapped(self._core, [job], lambda memory, *_: read(memory, known, each.size))
        return result

    def _handed_on(self, memory: Memory, run: Run, _context: None = None) -> Batches:
        """A partition's outputs in a stream, as batches of one."""
        return {
            name: memory[None, place.offset : place.offset + place.nbytes].copy()
            if name in self._passed_as_stored
            else stored_codes(place, memory)[None]
            for name, place in run.resident.program.outputs.items()
        }

    def _first(self, codes: Batches) -> Pipeline:
        """The first partition's pipeline for these inputs."""
        unscaled = self.network.scaler and FRAME not in codes
        self._last_first = self._unscaled if unscaled else self._pipelines[0]
        return self._last_first

    def _as_inputs(self, codes: Batches) -> Batches:
        """Frames stand in for the input that the core makes of them, which no host layer reads."""
        return {self.network.inputs[0].tensor: codes[FRAME]} if FRAME in codes else codes

    @cached_property
    def _unscaled(self) -> Pipeline:
        """The first partition without frame scaling. Only other images and tensors need it."""
        return Pipeline(self._core, self.network.programs[0])

    @cached_property
    def _passed_as_stored(self) -> set[str]:
        """Tensors that only later starts read, in the same layout, and that need no unpacking."""
        network = self.network
        layouts = defaultdict(set)
        for program in network.programs:
            for name, place in (program.inputs | program.outputs).items():
                layouts[name].add(replace(place, offset=0))
        on_host = {name for layer in network.host_layers for name in layer.inputs}
        on_host.update(port.tensor for port in network.outputs)
        return {name for name, found in layouts.items() if len(found) == 1} - on_host

    @cached_property
    def _takes_codes(self) -> bool:
        return all(self.network.input_formats().values())

    @cached_property
    def _before_last_start(self) -> Network:
        groups = self.network.groups
        last = max(
            index for index, each in enumerate(groups) if not isinstance(each, HostPartition)
        )
        return replace(self.network, groups=groups[:last], outputs=())


class HostOnlyNetwork(GoldenNetwork):
    """A network that never starts the core."""

    def __init__(self, network: Network, core: Core) -> None:
        super().__init__(network)
        self._clock_mhz = core.device.clock_mhz

    def counters(self) -> list[LayerCounters]:
        return []

    def _run(self, codes: Batches) -> RunResult:
        nothing = (0,) * batch_size(codes.values())
        return RunResult(self.network.execute(codes), nothing, nothing, self._clock_mhz)


def _only(batches: Batches) -> Frame:
    return {name: batch[0] for name, batch in batches.items()}
