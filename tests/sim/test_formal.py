"""The proofs, and a broken design for each of their rules. `make formal` runs the slow ones too."""

import inspect
import os
from functools import partial
from textwrap import dedent

import pytest

from hw.ctrl.lite import LiteSlave
from hw.ctrl.registers import Registers
from hw.dma.bursts import Bursts
from hw.dma.reader import SHALLOW_BUFFER, Reader
from hw.dma.writer import Writer
from hw.lib.axi import drive_address
from hw.scratchpad.reads import Reads
from hw.spec.config_file import board_config
from sim.formal.masters import ReaderProof, WriterProof
from sim.formal.registers import RegistersProof
from sim.formal.scratchpad import ReadsProof
from sim.formal.symbiyosys import breaks_rule, holds_for_ever, reaches_covers

PROOFS = {
    "reader": ReaderProof,
    "table reader": partial(ReaderProof, beats=SHALLOW_BUFFER),
    "writer": WriterProof,
    "registers": RegistersProof,
    "scratchpad": ReadsProof,
}
QUICK_PROOFS = ("reader", "writer", "registers")
slow = pytest.mark.skipif(not os.environ.get("FIRELANE_ALL_PROOFS"), reason="run by `make formal`")


def case(*values, quick=False):
    names = [value for value in values if isinstance(value, str)]
    return pytest.param(*values, marks=() if quick else slow, id=": ".join(names[:2]))


@pytest.mark.parametrize(
    ("proof", "board"),
    [
        *(case(proof, "pynq-z2", quick=proof in QUICK_PROOFS) for proof in PROOFS),
        *(case(proof, board) for proof in ("reader", "writer") for board in ("tiny", "kv260")),
    ],
)
def test_rules_hold_for_ever(proof, board, tmp_path):
    assert holds_for_ever(PROOFS[proof](board_config(board)), tmp_path)


@pytest.mark.parametrize("proof", [case(proof) for proof in PROOFS if proof != "table reader"])
def test_covers_are_reached(proof, tmp_path):
    assert reaches_covers(PROOFS[proof](board_config("pynq-z2")), tmp_path)


def break_design(monkeypatch, function, right, wrong):
    """Swaps the function's code for that of its source with one edit."""
    source, namespace = dedent(inspect.getsource(function)), {}
    assert source.count(right) == 1
    exec(source.replace(right, wrong), function.__globals__, namespace)
    monkeypatch.setattr(function, "__code__", namespace[function.__name__].__code__)


BURSTS, READER, WRITER, SLAVE = (each.elaborate for each in (Bursts, Reader, Writer, LiteSlave))
#: By proof and rule: a function, some of its source, and what to put there.
BREAKAGES = {
    "reader": {
        "address is stable": (drive_address, 'm.Elif(signal("ready"))', "m.Else()"),
        "burst is plain": (drive_address, "_INCREMENTING", "0"),
        "burst is short": (drive_address, "bursts.payload.length", "bursts.payload.length + 1"),
        "burst is in one page": (BURSTS, "final_index - next_beat.index", "final_index"),
        "burst is in the window": (BURSTS, "as_value() <", "as_value() <="),
        "halt stops new bursts": (READER, " & ~state.halt", ""),
        "quiet is true": (READER, "flying == 0", "flying <= 1"),
        "data is always taken": (READER, "rready.eq(1)", "rready.eq(self.o.ready)"),
    },
    "writer": {
        "burst is in the window": (BURSTS, "ADDRESS_BITS + 2", "ADDRESS_BITS"),
        "bursts are few": (WRITER, "(flying != outstanding) & ", ""),
        "data is stable": (WRITER, "m.If(vacant)", "m.If(1)"),
        "data has a burst": (WRITER, "vacant & lengths.o.valid", "vacant"),
        "last beat is marked": (WRITER, "wlast.eq(beat.last)", "wlast.eq(beat.first)"),
        "response is always taken": (WRITER, "bready.eq(1)", "bready.eq(~state.halt)"),
    },
    "registers": {
        "responses are stable": (SLAVE, "m.If(bus.rready)", "m.If(1)"),
        "responses are okay": (SLAVE, "rvalid.eq(1)", "rvalid.eq(1), bus.rresp.eq(2)"),
        "responses are asked for": (SLAVE, " & ~bus.bready", ""),
        "address and data go together": (SLAVE, "awvalid & bus.wvalid", "awvalid"),
        "reads are answered": (SLAVE, "m.If(looked_up)", "m.If(looked_up & ~bus.bvalid)"),
        "writes are answered": (SLAVE, "& ~bus.bvalid", "& ~bus.bvalid & ~bus.rvalid"),
        "windows are aligned": (Registers._settings, "-registers.BUFFER_ALIGNMENT", "-1"),
        "windows are fixed in a run": (Registers._settings, "m.If(supervisor.start)", "m.If(1)"),
    },
    "scratchpad": {
        "the first request is taken": (Reads._choose, "requests[:index]", "requests[:index][-1:]"),
        "conflicts end": (Reads.elaborate, "(pending[:port] & rivals[port])", "rivals[port]"),
        "each request is answered": (Reads.elaborate, "Mux(unfinished, 0, client)", "client"),
    },
}
QUICK_BREAKAGES = ("burst is in one page", "last beat is marked", "reads are answered")


@pytest.mark.parametrize(
    ("proof", "rule"),
    [
        case(proof, rule, quick=rule in QUICK_BREAKAGES)
        for proof, rules in BREAKAGES.items()
        for rule in rules
    ],
)
def test_broken_design_is_caught(proof, rule, monkeypatch, tmp_path):
    break_design(monkeypatch, *BREAKAGES[proof][rule])
    assert breaks_rule(PROOFS[proof](board_config("tiny")), rule, tmp_path)
