"""Runs a round of the soak: inferences on a rig's networks, with faults among them."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from hw.spec.config_file import board_config
from hw.spec.registers import Status
from sim.soak.faults import FAULTS
from sim.soak.rig import Rig, SoakError
from sw.driver import DeviceError

INFERENCES_EACH_ROUND = 500
FAULTS_EACH_ROUND = 50
#: The core of a round with an even seed, and with an odd one.
CORES = ("tiny", "tiny-mobile")


@dataclass
class Tally:
    networks: int = 0
    inferences: int = 0  #: Without a fault, and equal to the golden model.
    cycles: int = 0
    endings: Counter[tuple[str, Status]] = field(default_factory=Counter)  #: By fault.


def soak_round(seed: int, tally: Tally) -> None:
    """Powers up a core with new networks. The same `seed` repeats the round exactly."""
    config, rng = board_config(CORES[seed % len(CORES)]), np.random.default_rng(seed)
    with closing(Rig(config, rng)) as rig:
        # Each network first runs soundly, which tells the faults where they can strike.
        first = len(rig.subjects)
        moments = rng.choice(range(first, INFERENCES_EACH_ROUND), FAULTS_EACH_ROUND, replace=False)
        faults = dict(zip(moments, _fault_names(rng), strict=True))
        for inference in range(INFERENCES_EACH_ROUND):
            try:
                if name := faults.get(inference):
                    victim = rig.subjects[rig.below(first)]
                    with rig.confined_to(victim):
                        tally.endings[name, FAULTS[name](rig, victim)] += 1
                rig.infer(rig.subjects[inference] if inference < first else rig.pick())
            except (SoakError, DeviceError) as error:
                raise SoakError(
                    f"seed {seed}, inference {inference}, fault {name}: {error}"
                ) from error
            tally.inferences += 1
        tally.networks += first
        tally.cycles += rig.device.elapsed_cycles()


def _fault_names(rng: np.random.Generator) -> list[str]:
    """Returns a round's faults, with each kind as equally often as can be."""
    return [str(name) for name in np.resize(rng.permutation(list(FAULTS)), FAULTS_EACH_ROUND)]
