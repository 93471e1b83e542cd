"""A round of the soak on each core, and signs that its checks can fail."""

from contextlib import closing

import numpy as np
import pytest

from hw.spec.config_file import board_config
from hw.spec.registers import FAULTS as CAUSES
from hw.spec.registers import Status
from sim.soak.faults import FAULTS
from sim.soak.rig import Rig, SoakError
from sim.soak.rounds import CORES, Tally, soak_round


@pytest.fixture(scope="module")
def rig():
    with closing(Rig(board_config("tiny"), np.random.default_rng(0))) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(len(CORES)), ids=CORES)
def test_a_round_meets_every_fault_and_cause(seed):
    soak_round(seed, tally := Tally())
    assert {fault for fault, _ in tally.endings} == set(FAULTS)
    for flag in (*CAUSES, Status.BUSY):
        assert any(status & flag for _, status in tally.endings), flag


def test_wrong_result_is_noticed(rig):
    subject = rig.subjects[0]
    subject.resident.constants.write(0, bytes(len(subject.resident.program.constants)))
    with pytest.raises(SoakError, match="differs"):
        rig.infer(subject)


def test_stray_write_is_noticed(rig):
    with pytest.raises(SoakError, match="stray write"), rig.confined_to(rig.subjects[1]):
        rig.infer(rig.subjects[2])
