"""Size and logic delay by Yosys, judged by the rules in docs/configuration.md."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hw.spec.boards import XC7Z020, Chip, Resources
from hw.synth import report
from hw.synth.netlist import Netlist
from hw.synth.resources import count_resources
from hw.synth.rules import Domain, clock_violations, size_violations, untimed_cells
from hw.synth.timing import Timing
from hw.synth.yosys import SynthesisError, run_yosys
from hw.verilog import without_zeroed_memories

__all__ = ["Synthesis", "SynthesisError", "synthesize"]


@dataclass(frozen=True)
class Synthesis:
    resources: Resources
    domains: list[Domain]
    violations: list[str]
    summary: str

    def as_json(self) -> dict[str, Any]:
        clocks = [
            {
                "name": d.name,
                "mhz": d.mhz,
                "logic_ns": d.logic_ns,
                "fanout": d.fanout,
                "carry_chains": d.carry_chains,
            }
            for d in self.domains
        ]
        return {**asdict(self.resources), "clocks": clocks, "violations": self.violations}


def synthesize(
    verilog: str,
    top: str,
    clocks: dict[str, float],
    folder: Path,
    chip: Chip = XC7Z020,
) -> Synthesis:
    """Synthesises `top`, checks the rules, and writes `synth.txt` and `yosys.log` into `folder`.

    `clocks` gives each clock port's rate in MHz.
    """
    folder.mkdir(parents=True, exist_ok=True)
    verilog = without_zeroed_memories(verilog)
    result = run_yosys(verilog, top, log=folder / "yosys.log")
    netlist = Netlist(result, verilog)
    timing = Timing(netlist, clocks)
    resources = count_resources(netlist.cells, netlist.ultra_rams)
    budget, speed = chip.budget, chip.family.speed
    domains = [Domain.measure(name, mhz, speed, netlist, timing) for name, mhz in clocks.items()]

    violations = [*size_violations(resources, budget), *untimed_cells(netlist)]
    for domain in domains:
        violations += clock_violations(domain, netlist)
    if timing.worst_arrival_ps() != result.worst_arrival_ps:
        violations.append(
            f"the delays cannot be trusted: the longest path takes {timing.worst_arrival_ps()} ps "
            f"here, but {result.worst_arrival_ps} ps by Yosys's sta"
        )

    summary = report.summary(resources, budget, domains, violations)
    text = f"{summary}\n\n{report.details(netlist, timing, domains)}\n"
    (folder / "synth.txt").write_text(text, encoding="utf-8")
    return Synthesis(resources, domains, violations, summary)
