import re

import pytest

from hw.spec.boards import XCK26, ZYNQ_7000, Chip, Resources
from hw.synth import SynthesisError, synthesize
from tests.hw.synth.designs import Design

CLOCKS = {"clk": 100, "fast_clk": 300}


def synthesize_in(folder, design, *chip, clocks=CLOCKS):
    result = synthesize(design.verilog(), "top", clocks, folder, *chip)
    return result, (folder / "synth.txt").read_text()


def test_design_within_the_rules(tmp_path):
    design = Design()
    design.adder("wide", 64, "sync", "sync")
    design.adder("narrow", 8, "fast", "fast")
    design.memory("whole", "sync", width=32, depth=1024)
    design.memory("half", "sync", width=16, depth=1024)
    design.memory("small", "sync", width=6, depth=32, read_domain="comb")
    design.multiplier("product", stages=2)
    design.broadcast("spread", "fast", loads=64)
    design.shared_addend("copied", "fast", adders=8, copies=2)
    design.shared_addend("slow_sums", "sync", adders=6)
    design.delay_line("packed", keep=False)
    design.delay_line("kept", keep=True)
    result, text = synthesize_in(tmp_path, design)

    assert result.violations == []
    assert (result.resources.dsp, result.resources.bram36) == (1, 1.5)
    slow, fast = result.as_json()["clocks"]
    assert (slow["name"], slow["mhz"], fast["fanout"]) == ("clk", 100, 64)
    assert (slow["carry_chains"], fast["carry_chains"]) == (6, 4)
    assert re.search(r"^fast_clk .* 64 +64 +4 +4$", result.summary, re.MULTILINE)
    assert re.search(r"^copied +0 +0 +80 ", text, re.MULTILINE)  # A copy takes no LUT.
    assert re.search(r"^kept +0 +0 +0 +24 ", text, re.MULTILINE)
    assert re.search(r"^ +8 +8 +packed\.", text, re.MULTILINE)
    # The wide adder is too slow for the fast clock, and must not count against it.
    assert 1.0 < fast["logic_ns"] < 2.0 < 3.0 < slow["logic_ns"] < 3.5
    assert re.search(r"^small +0 +0 +4 ", text, re.MULTILINE)  # One RAM32M is four LUTs.
    assert re.search(r"^wide +0 +0 +64 ", text, re.MULTILINE)
    assert re.search(r"^3\.\d+ +0 +wide\.total +wide\.operand", text, re.MULTILINE)


def test_ultrascale_has_ultra_ram_and_wider_clock_limits(tmp_path):
    design = Design()
    design.memory("buffer", "sync", width=32, depth=1024)
    design.memory("deep", "sync", width=80, depth=4096, ram_style="ultra")
    design.adder("narrow", 8, "fast", "fast")
    result, _ = synthesize_in(tmp_path, design, XCK26, clocks={"clk": 1, "fast_clk": 445})
    assert result.violations == ["fast_clk at 445 MHz: no clock may be above 444 MHz"]
    assert (result.resources.bram36, result.resources.uram) == (1, 2)
    assert result.domains[1].logic_limit_ns == pytest.approx(0.8 * 1000 / 445)


def test_every_broken_rule_is_reported(tmp_path):
    design = Design()
    design.adder("inward", 48, "sync", "fast")
    design.adder("outward", 40, "fast", "sync")
    design.memory("buffer", "fast", width=32, depth=1024)
    design.multiplier("product", stages=1)
    design.broadcast("spread", "fast", loads=65)
    design.broadcast("slow_spread", "sync", loads=257)
    design.shared_addend("sums", "fast", adders=5)
    design.block("leak").d.fast += design.port(1).eq(design.port(1))
    chip = Chip(ZYNQ_7000, Resources(0, 0.5, 10, 10))
    result, text = synthesize_in(tmp_path, design, chip, clocks={"clk": 100, "fast_clk": 334})

    expected = [
        "dsp: 1 used",
        "bram36: 1 used",
        "lut: ",
        "ff: ",
        "clk at 100 MHz: a net drives 257 loads",
        r"fast_clk.* ns of logic, over the 1\.796",
        "fast_clk.* a net drives 65 loads",
        "fast_clk.* a register feeds 5 carry chains, over 4",
        "fast_clk.* above 333",
        "fast_clk.* ports may not",
        r"fast_clk.* DSP48E1 without [MP]REG \(as in product",
        r"fast_clk.* RAMB36E1 \(as in buffer\.store",
    ]
    assert len(result.violations) == len(expected), result.violations
    for pattern in expected:
        assert any(re.match(pattern, violation) for violation in result.violations), pattern
    # Crossings in both directions count against the faster clock.
    assert result.domains[1].logic_ns > 2.5
    assert "inward.total  (clk -> fast_clk)" in text
    assert "outward.total  (fast_clk -> clk)" in text
    assert re.search(r"65 +OVER +spread\.enable", text)
    assert re.findall(r"(\d+) +OVER +sums\.(\S+)", text) == [("5", "addend[9]")]


def test_undeclared_clock_is_refused(tmp_path):
    design = Design()
    design.adder("hidden", 4, "fast", "fast")
    with pytest.raises(SynthesisError, match=r"hidden.* runs on a clock other than clk"):
        synthesize_in(tmp_path, design, clocks={"clk": 100})
