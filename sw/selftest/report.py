"""The self-test itself. Its result is one report, which docs/boards.md describes."""

import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import PIL

from sw.driver.accelerator import Accelerator, BoardAccelerator
from sw.driver.board import Bitstream, ClockRangeError, PynqDevice, import_pynq
from sw.driver.core import Core
from sw.driver.host_time import ARM_SLOWDOWN
from sw.network import Network
from sw.selftest.ddr import measure_ddr, most_mb_per_s
from sw.selftest.measure import Outcome, run_known, stream_host_ms
from sw.selftest.networks import CLASSIFIER_WORKSTATION_MS, KnownNetwork, classifier, known_networks

#: After a failure, the clock is limited to this share of the rate that failed.
_SLOWDOWN = 0.99


class SelfTest:
    """`say` gets each line as soon as it is known, so that a hung board shows how far it got."""

    def __init__(self, bitstream: Bitstream, runs: int, say: Callable[[str], None]) -> None:
        self._bitstream, self._runs, self._say = bitstream, runs, say
        config = bitstream.config
        self._report: dict[str, Any] = {
            "passed": False,
            "versions": {
                "firelane": _own_version(),
                "pynq": import_pynq().__version__,
                "numpy": np.__version__,
                "pillow": PIL.__version__,
                "python": platform.python_version(),
                "system": platform.platform(),
            },
            "config": asdict(config),
            "clock_mhz": _figure(config.clocks.core_mhz) | {"bitstream": bitstream.core_mhz},
            "ddr": {
                "mb_per_s": _figure(bitstream.board.ddr.bytes_per_us),
                "latency_ns": _figure(bitstream.board.ddr.latency_ns),
            },
            "host_ms": _figure(ARM_SLOWDOWN * CLASSIFIER_WORKSTATION_MS),
            "attempts": [],
        }

    def run(self) -> dict[str, Any]:
        """Lowers the clock until every result is right, and then measures DDR and the host."""
        report, bitstream, config = self._report, self._bitstream, self._bitstream.config
        self._say(", ".join(f"{name} {number}" for name, number in report["versions"].items()))
        self._say(
            f"{bitstream.path}: '{config.name}' for {config.board}, {bitstream.core_mhz:g} MHz"
        )
        networks = [
            (each, each.scheduled(config)) for each in known_networks() if each.suits(config)
        ]

        report["passed"] = works = self._attempt(networks, bitstream.core_mhz)
        with suppress(ClockRangeError):
            while not works:
                works = self._attempt(networks, report["attempts"][-1]["clock_mhz"] * _SLOWDOWN)
        return report

    def _attempt(self, networks: list[tuple[KnownNetwork, Network]], limit_mhz: float) -> bool:
        """Returns whether every result was right."""
        device = PynqDevice(self._bitstream.path, clock_mhz=limit_mhz)
        outcomes, mhz = [], device.clock_mhz
        with BoardAccelerator(device) as fpga:
            self._say(f"\nAt {mhz:.1f} MHz")
            self._say(f"  ID: ok, with fingerprint {self._bitstream.config.fingerprint:#010x}")
            for known, network in networks:
                outcomes.append(run_known(fpga, known, network, self._runs))
                self._say(_describe(outcomes[-1], mhz))
            attempt = {"clock_mhz": mhz, "networks": list(map(asdict, outcomes))}
            self._report["attempts"].append(attempt)
            if works := not any(outcome.failure for outcome in outcomes):
                self._measure(fpga, device)
        return works

    def _measure(self, fpga: Accelerator, device: PynqDevice) -> None:
        report, config = self._report, self._bitstream.config
        report["clock_mhz"]["measured"] = device.clock_mhz
        report["host_ms"]["measured"] = stream_host_ms(fpga, classifier(config), self._runs)
        # Last, since this writes the core's registers behind the accelerator's back.
        for name, value in asdict(measure_ddr(Core(device), config, self._runs)).items():
            report["ddr"][name]["measured"] = value
        report["ddr"]["mb_per_s"]["core_limit"] = most_mb_per_s(config, device.clock_mhz)

        self._say(f"\n{'':24}{'measured':>10}{'assumed':>10}")
        for label, figure in {
            "Core clock, MHz": report["clock_mhz"],
            "DDR rate, MB/s": report["ddr"]["mb_per_s"],
            "DDR latency, ns": report["ddr"]["latency_ns"],
            "Host time a frame, ms": report["host_ms"],
        }.items():
            self._say(f"{label:24}{figure['measured']:10.5g}{figure['assumed']:10.5g}")


def _own_version() -> str:
    try:
        return version("firelane")
    except PackageNotFoundError:
        return "from source"


def _figure(assumed: float) -> dict[str, float | None]:
    return {"measured": None, "assumed": assumed}


def _describe(outcome: Outcome, mhz: float) -> str:
    if outcome.cycles is None or outcome.ddr_bytes is None:
        return f"  {outcome.name}: FAILED: {outcome.failure}"
    lines = [f"  {outcome.name}: ok, in {outcome.wall_ms:.3f} ms with the copies"]
    for label, cycles in (("measured", outcome.cycles), ("predicted", outcome.predicted_cycles)):
        microseconds = cycles / mhz
        lines.append(
            f"    {label:9} {cycles:>9,} cycles {microseconds / 1000:7.3f} ms "
            f"{outcome.ddr_bytes / microseconds:6.0f} MB/s of DDR"
        )
    return "\n".join(lines)
