"""Several random networks that share a core, and the checks on each of their runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from hw.spec.config import Config
from hw.spec.registers import Register
from sim.rtl_device import RtlDevice
from sim.rtl_device.ddr import Master
from sim.simulator.memory import MemoryBuffer
from sim.stimuli.graph_maker import bare_network, random_inputs
from sim.stimuli.random_graphs import random_graph
from sw.driver.core import Core, Resident, Run
from sw.driver.pipeline import Frame, unstacked
from sw.network.golden import run_golden

#: Shorter than the driver's, or waiting out stalls would take most of the time.
WATCHDOG_CYCLES = 1 << 13
_NETWORKS = 10
_INPUTS_EACH = 8


class SoakError(Exception):
    """A wrong result, a stray write, or a fault that did not end as it should."""


class SoakDevice(RtlDevice):
    """Lists its buffers, and gives up on a run after `WATCHDOG_CYCLES`."""

    def __init__(self, config: Config, *, stall_seed: int) -> None:
        super().__init__(config, stall_seed=stall_seed)
        self.buffers: list[MemoryBuffer] = []

    def allocate(self, size: int) -> MemoryBuffer:
        self.buffers.append(super().allocate(size))
        return self.buffers[-1]

    def write_register(self, address: int, value: int) -> None:
        super().write_register(address, WATCHDOG_CYCLES if address == Register.WATCHDOG else value)


@dataclass(eq=False)
class Subject:
    """A loaded network. Its `cycles` and `responses` are those of its last sound run."""

    resident: Resident
    #: Inputs, with the golden model's outputs.
    cases: list[tuple[Frame, Frame]]
    cycles: int = 0
    responses: dict[Master, int] = field(default_factory=dict)


class Rig:
    """A core with several networks loaded. `rng` draws them, their inputs, stalls and power-up."""

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        self.rng = rng
        self.device = SoakDevice(config, stall_seed=self.below(1 << 31))
        self.core = Core(self.device)
        self.subjects = [self._load(config) for _ in range(_NETWORKS)]
        self._expected: Frame = {}

    def below(self, limit: int) -> int:
        return int(self.rng.integers(limit))

    def pick(self) -> Subject:
        """Returns a network at random, short ones more often, so that each gets equal time."""
        rates = np.array([1 / each.resident.program.predicted_cycles for each in self.subjects])
        return self.subjects[self.rng.choice(len(rates), p=rates / rates.sum())]

    def infer(self, subject: Subject) -> None:
        before = {master: self.device.responses(master) for master in Master}
        with self.confined_to(subject):
            self.finish(run := self.start(subject))
        subject.cycles = run.cycles
        subject.responses = {each: self.device.responses(each) - before[each] for each in Master}

    def start(self, subject: Subject) -> Run:
        """Starts a run on a data buffer of noise, so that no old result can pass for new."""
        resident, program = subject.resident, subject.resident.program
        inputs, self._expected = subject.cases[self.below(len(subject.cases))]
        resident.data.write(0, self.rng.bytes(program.data_bytes))
        for name, place in program.inputs.items():
            resident.data.write(place.offset, place.pack(inputs[name]))
        return self.core.start(resident)

    def finish(self, run: Run) -> None:
        self.core.finish(run)
        for name, place in run.resident.program.outputs.items():
            codes = place.unpack(run.resident.data.read(place.offset, place.nbytes))
            if not np.array_equal(codes, self._expected[name]):
                raise SoakError(f"output '{name}' differs from the golden model's")

    @contextmanager
    def confined_to(self, subject: Subject) -> Iterator[None]:
        """Checks that only this network's data buffer changes. The harness watches all else."""
        others = [buffer for buffer in self.device.buffers if buffer is not subject.resident.data]
        before = [buffer.content.copy() for buffer in others]
        yield
        for buffer, content in zip(others, before, strict=True):
            if not np.array_equal(buffer.content, content):
                raise SoakError(f"a stray write changed the buffer at {buffer.address:#x}")

    def close(self) -> None:
        self.core.close()

    def _load(self, config: Config) -> Subject:
        mobile = config.array.depthwise_lanes > 0
        graph = random_graph(self.below(1 << 31), most_pixels=12, most_channels=20, mobile=mobile)
        winograd = self.rng.choice(["auto", *map(str, config.winograd)])
        network = bare_network(graph, config, str(winograd))
        inputs = random_inputs(graph, self.below(1 << 31), _INPUTS_EACH)
        cases = zip(unstacked(inputs), unstacked(run_golden(graph, inputs)), strict=True)
        return Subject(self.core.load(network.programs[0]), list(cases))
