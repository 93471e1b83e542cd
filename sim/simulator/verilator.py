"""Compiles Verilog and a C++ main program into one cached binary."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory

from hw.spec.children import run_child
from hw.spec.errors import UserError
from hw.verilog import without_zeroed_memories, without_zeroed_registers
from sim.simulator.cache import cached
from sim.simulator.toolchain import find_verilator
from sw.driver import DeviceError

_BINARY = "simulator"
_ROOT_LINK = "verilator"
_OPTIONS = (
    *("--cc", "--exe", "--prefix", "Vtop", "-o", _BINARY, "--timescale", "1ns/1ps"),
    # Generated Verilog relies on implicit widths, and on the order of overlapping cases.
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-timing", "--no-assert"),
    *("-O3", "--x-assign", "fast", "--x-initial", "unique"),
)


class SimulationError(DeviceError):
    """The simulation could not be built, or the design failed in it."""


def without_zero_initializers(verilog: str) -> str:
    """Leaves state that would power up as zero to Verilator, which can zero or randomise it."""
    return without_zeroed_memories(without_zeroed_registers(verilog))


def compile_model(
    sources: Mapping[str, str], toplevel: str, options: Sequence[str], optimization: str
) -> Path:
    """Builds `sources` (text by file name) with extra Verilator `options` and a g++ `-O` flag."""
    for tool in ("make", "g++"):
        if not shutil.which(tool):
            raise UserError(f"simulation needs {tool}, which is not on PATH")
    verilator = find_verilator()
    compiler = _run(["g++", "--version"], Path())
    toolchain_key = [str(verilator), compiler, *_OPTIONS, *options]

    def build(folder: Path) -> None:
        print(f"Compiling the simulation of {toplevel}, once.", file=sys.stderr)
        with TemporaryDirectory() as temporary:
            work = Path(temporary)
            for name, text in sources.items():
                (work / name).write_text(without_zero_initializers(text), encoding="utf-8")
            arguments = [*_OPTIONS, *options, "--Mdir", ".", "--top-module", toplevel]
            # Reading the headers takes g++ a second a file, so make only one file for each job.
            arguments += ["--output-groups", str(os.cpu_count())]
            files = [name for name in sources if not name.endswith(".h")]
            _run([str(verilator.executable), *arguments, *files], work, verilator.environment)
            # Make cannot take a path with a space, so it reaches Verilator's files by a link.
            (work / _ROOT_LINK).symlink_to(verilator.root)
            (work / "Vtop__ver.d").unlink(missing_ok=True)
            _provide_runtime(work, toolchain_key)
            _make(work, f"OPT_FAST={optimization}")
            shutil.move(work / _BINARY, folder / _BINARY)

    key = [*toolchain_key, toplevel, optimization, *sources, *sources.values()]
    return cached("models", key, build) / _BINARY


def _provide_runtime(work: Path, toolchain_key: list[str]) -> None:
    """Copies Verilator's compiled library from the cache, as it is slower to build than a bench."""
    classes = (work / "Vtop_classes.mk").read_text()
    objects = [f"{name}.o" for name in re.findall(r"^\s+(verilated\w*)", classes, re.MULTILINE)]

    def build(folder: Path) -> None:
        _make(work, *objects)
        for name in objects:
            shutil.move(work / name, folder / name)

    runtime = cached("runtime", [*toolchain_key, *objects], build)
    for name in objects:
        shutil.copyfile(runtime / name, work / name)


def _make(work: Path, *arguments: str) -> None:
    # conda's makefile names conda's compilers, which are not installed.
    tools = ["CXX=g++", "LINK=g++", "AR=ar"]
    # The makefile refuses a CURDIR with a space, though it uses only relative paths within it.
    paths = ["CURDIR=.", f"VERILATOR_ROOT={_ROOT_LINK}"]
    command = ["make", f"--jobs={os.cpu_count()}", "--file=Vtop.mk", *paths, *tools, *arguments]
    # If g++ is killed, its temporary files then go with the folder.
    _run(command, work, os.environ | {"TMPDIR": str(work)})


def _run(command: list[str], work: Path, environment: Mapping[str, str] | None = None) -> str:
    result = run_child(
        command, cwd=work, env=environment, stdout=PIPE, stderr=PIPE, errors="replace"
    )
    if result.returncode:
        raise SimulationError(f"{Path(command[0]).name} failed:\n{result.stderr[-8000:]}")
    return result.stdout
