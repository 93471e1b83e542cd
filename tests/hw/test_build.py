import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import pytest

from hw import build
from hw.build import steps
from hw.cache import writable_cache_home
from hw.spec.config_file import CONFIG_DIR, board_config, config_from_dict
from sw.driver.board import Bitstream

TINY = (CONFIG_DIR / "tiny.yaml").read_text()
ADDER = """
module firelane(input clk, input [79:0] i, output reg [79:0] total);
  always @(posedge clk) total <= total + i;
endmodule
"""


#: The real core takes long to generate.
WITHOUT_CORE = "from hw.build import steps; steps.core_verilog = lambda *_: ''"


def command_line(*arguments, setup="pass"):
    script = f"{setup}; import runpy; runpy.run_module('hw.build', run_name='__main__')"
    return [sys.executable, "-c", script, *arguments]


def command(folder, *arguments, setup="pass", **options):
    line = command_line(*arguments, setup=setup)
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False, **options)


def run(*arguments):
    parser = argparse.ArgumentParser()
    build.add_arguments(parser)
    return build.run(parser.parse_args(map(str, arguments)))


def test_writes_all_that_vivado_reads(tmp_path):
    """Under a home that cannot be written, and with a space in TMPDIR."""
    (temporary := tmp_path / "my tmp").mkdir()
    # Yosys would take half a minute to fill a cache of its own.
    (spare := temporary / f"firelane-cache-{os.getuid()}").mkdir(mode=0o700)
    (compiled := writable_cache_home() / "wasmtime").mkdir(exist_ok=True)
    (spare / "wasmtime").symlink_to(compiled)
    home = {"HOME": os.devnull, "XDG_CACHE_HOME": "", "TMPDIR": str(temporary)}
    result = command(tmp_path, "--board", "TINY", env=os.environ | home)
    assert (result.returncode, result.stderr) == (0, "")
    assert list(temporary.iterdir()) == [spare]
    folder = tmp_path / "build" / "tiny"
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert config_from_dict(json.loads(files.pop("report.json"))["config"]) == board_config("tiny")
    script = files.pop("build.tcl")
    portable = files.pop("firelane.v")
    assert "firelane_dsp48.v" in files.pop("package_ip.tcl")
    assert sorted(files) == ["firelane_dsp48.v", "firelane_top.v", "firelane_top.xdc"]
    assert f"largest_memory_bits {{{2048 * 64}}}" in script  # A bank of the scratchpad.
    assert all(name in script for name in files)
    (folder / "firelane.bit").touch()
    assert Bitstream.find(folder / "firelane.bit").core_mhz == 100
    assert "module firelane(" in portable
    assert not re.search("PS7|DSP48|keep = 1", portable)
    assert files["firelane_dsp48.v"].count("DSP48E1 #(") == board_config("tiny").dsps - 8
    assert "array_clk" not in files["firelane_top.v"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lanes": "lames"}, "my.yaml: unknown key array.lames"),
        ({"pynq-z2": "zed"}, "my.yaml: board 'zed' is unknown"),
        ({"bits: 64": "bits: 128", "channels: 8": "channels: 16"}, "my.yaml: ports.data_bits"),
    ],
)
def test_bad_configuration_leaves_nothing(tmp_path, changes, message):
    text = TINY
    for old, new in changes.items():
        text = text.replace(old, new)
    (tmp_path / "my.yaml").write_text(text)
    result = command(tmp_path, "--config", "my.yaml")
    assert result.returncode == 2
    assert result.stderr.startswith(f"error: {message}")
    assert [path.name for path in tmp_path.iterdir()] == ["my.yaml"]


def test_broken_rule_fails_but_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "core_verilog", lambda *_: ADDER)
    values = asdict(board_config("tiny")) | {"clocks": {"core_mhz": 200, "array_ratio": 1}}
    (tmp_path / "fast.yaml").write_text(json.dumps(values))
    assert run("--config", tmp_path / "fast.yaml", "--out", tmp_path, "--synth") == 1

    report = json.loads((tmp_path / "report.json").read_text())
    assert [report[key] for key in ("dsp", "bram36", "lut", "ff")] == [0, 0, 80, 80]
    (clock,) = report["clocks"]
    assert (clock["name"], clock["mhz"]) == ("clk", 200)
    assert clock["logic_ns"] > 3
    assert report["violations"][0] in (tmp_path / "synth.txt").read_text()


def test_failed_synthesis_leaves_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(steps, "core_verilog", lambda *_: "module firelane(")
    assert run("--board", "tiny", "--out", tmp_path / "out", "--synth") == 1
    assert "syntax error" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_no_output_replaces_the_configuration(tmp_path):
    (tmp_path / "report.json").write_text(TINY)
    result = command(tmp_path, "--config", "report.json", "--out", ".", setup=WITHOUT_CORE)
    assert (result.returncode, "would replace an input" in result.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.json": TINY}


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_vivado_and_what_it_started(tmp_path, number):
    vivado, pid_file = tmp_path / "vivado", tmp_path / "pid"
    vivado.write_text("#!/bin/sh\ntouch partial.bit\nsleep 600 &\necho $! > id; mv id pid\nwait\n")
    vivado.chmod(0o755)
    with subprocess.Popen(
        command_line("--board", "tiny", "--out", ".", "--bitstream", setup=WITHOUT_CORE),
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        stderr=subprocess.PIPE,
        # A shell's background jobs ignore SIGINT, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        while not pid_file.exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        # This also waits for the last holder of the pipe.
        assert process.communicate(timeout=60) == (None, b"")
    assert process.returncode == 128 + number
    assert not is_running(pid_file.read_text().strip())
    assert not list(tmp_path.glob("*partial*"))


def test_a_signal_during_generation_leaves_nothing(tmp_path):
    setup = (
        "import signal; from hw.ctrl.registers import Registers; "
        "Registers.elaborate = lambda *_: signal.raise_signal(signal.SIGTERM)"
    )
    result = command(tmp_path, "--board", "tiny", setup=setup)
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (143, "", [])
