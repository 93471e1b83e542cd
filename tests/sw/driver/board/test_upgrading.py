"""A board with this release's driver, and the files of an earlier one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hw.spec.config_file import board_config
from hw.spec.errors import UserError
from sw import Accelerator, fln
from sw.cli import main

STORED = Path(__file__).parents[2] / "stored"


def gives_its_old_codes(fpga, source, name):
    with np.load(STORED / f"{name}.npz") as recorded:
        loaded = fpga.load(source)
        codes = loaded.run(loaded.network.encode_images(list(recorded["in.images"]))).codes
        old = {key[len("codes.") :]: recorded[key] for key in recorded if key.startswith("codes.")}
    return old and all(np.array_equal(codes[key], each) for key, each in old.items())


@pytest.mark.parametrize("name", ["format-1-pixels", "format-2-camera", "format-2-winograd4"])
@pytest.mark.usefixtures("board")
def test_old_network_runs_on_todays_bitstream_of_its_core(name, caplog):
    with Accelerator.open("pynq") as fpga:
        assert gives_its_old_codes(fpga, STORED / f"{name}.fln", name)
        assert "from an earlier release" in caplog.text
        caplog.clear()
        assert main(["reschedule", str(STORED / f"{name}.fln"), "-o", "new.fln"]) == 0
        assert gives_its_old_codes(fpga, "new.fln", name)
        assert not caplog.text


def test_old_network_runs_on_a_core_that_was_built_otherwise(plug_in, caplog):
    """That happens if the user's configuration extends a shipped one, which has changed."""
    plug_in(board_config("tiny-mobile"))
    network = fln.load(STORED / "format-2-winograd4.fln")
    with Accelerator.open("pynq") as fpga:
        assert gives_its_old_codes(fpga, network, "format-2-winograd4")
        assert "not the one that this network had" in caplog.text
        with pytest.raises(UserError, match="firelane reschedule"):
            fpga.load(replace(network, upgraded=False))


def test_old_bitstream_is_refused_before_it_is_loaded(board):
    reports = json.loads((STORED / "reports-0.2.0.json").read_text())
    for report in reports.values():
        Path("report.json").write_text(json.dumps(report))
        with pytest.raises(UserError, match=r"firelane\.bit: .* another release .* Build it again"):
            Accelerator.open("pynq")
    assert board.downloads == 0
