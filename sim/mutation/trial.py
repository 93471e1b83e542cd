"""Runs tests on a copy of the checkout that has one fault."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from sim.mutation.faults import Fault

ROOT = Path(__file__).parents[2]
_COPIED = ("configs", "examples", "hw", "sim", "sw", "tests")
#: By folder, the tests to run first, as they are the likeliest to fail or need no whole core.
_FIRST = {
    "hw/pe": ("tests/hw/pe",),
    "hw/winograd": ("tests/hw/winograd",),
    "hw/conv": (),
    "hw/scratchpad": ("tests/hw/scratchpad",),
    "hw/depthwise": ("tests/hw/depthwise", "tests/hw/test_depthwise.py"),
    "hw/dma": ("tests/hw/dma", "tests/sim/test_formal.py", "tests/hw/test_faults.py"),
    "hw/ctrl": ("tests/hw/ctrl", "tests/hw/test_faults.py", "tests/sw/driver"),
    "sw/schedule": ("tests/sw/schedule", "tests/hw/test_schedules.py"),
}
_ALWAYS = (
    "tests/hw/test_core.py",
    "tests/hw/test_depthwise.py",
    "tests/hw/test_faults.py",
    "tests/sim/test_soak.py",
)
#: Leaving the slowest tests out can only lower the score.
_OPTIONS = ("--exitfirst", "--tb=line", "-m", "not slow")
_FAILED = re.compile(r"^FAILED (.+?)(?: - .*)?$", re.MULTILINE)


def first_failure(fault: Fault) -> str | None:
    """The test that catches the fault, if any does."""
    tests = dict.fromkeys((*_FIRST["/".join(fault.path.split("/")[:2])], *_ALWAYS))
    with TemporaryDirectory() as temporary:
        copy = Path(temporary)
        for folder in _COPIED:
            shutil.copytree(ROOT / folder, copy / folder)
        shutil.copy(ROOT / "pyproject.toml", copy)
        file = copy / fault.path
        file.write_text(fault.inject(file.read_text("utf-8")), "utf-8")
        return next(filter(None, (failure_in(copy, [t]) for t in tests)), None)


def failure_in(checkout: Path, tests: Sequence[str]) -> str | None:
    """Returns the first test that fails. An import error is no verdict, and raises."""
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *_OPTIONS, *tests],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        capture_output=True,
        text=True,
        check=False,
    )
    if failed := _FAILED.search(run.stdout):
        return failed[1]
    if run.returncode:
        raise RuntimeError(f"pytest ended without a verdict:\n{run.stdout[-4000:]}")
    return None
