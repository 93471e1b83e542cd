"""The driver's entry point."""

import importlib
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from hw.spec.config import Config
from hw.spec.config_file import suggestion
from hw.spec.errors import UserError
from sw import fln
from sw.driver.board import PynqDevice
from sw.driver.control import check_fingerprint
from sw.driver.core import Core
from sw.driver.device import Device
from sw.driver.loaded import GoldenNetwork, LoadedNetwork
from sw.driver.on_core import CoreNetwork, HostOnlyNetwork
from sw.network import Network

#: By module and class. They are imported on use, as the board lacks what the simulators need.
_SIMULATORS = {
    "rtl": ("sim.rtl_device", "RtlDevice"),
    "cocotb": ("sim.cocotb_device", "CocotbDevice"),
}
_SIMULATOR_OPTIONS = ("progress", "waveform", "stall_seed")
BACKENDS = ("golden", *_SIMULATORS, "pynq")


class Accelerator:
    """Holds loaded networks and their memory until it is closed.

    with Accelerator.open("pynq") as fpga:
        scores = fpga.load("squeezenet.fln").predict("cat.jpg")
    """

    def __init__(self, connect: Callable[[Config], Device] | None) -> None:
        """`connect` gives the device for a configuration. Without it, the golden model runs."""
        self._connect = connect
        self._cores: dict[Config, Core] = {}
        self._open_cores = ExitStack()

    @staticmethod
    def open(backend: str, **options: Any) -> "Accelerator":
        """The simulators take `progress`, `waveform` and `stall_seed`, which the others ignore.

        `pynq` takes the arguments of `PynqDevice`.
        """
        if backend not in BACKENDS:
            raise UserError(f"unknown back end {backend!r}{suggestion(backend, BACKENDS)}")
        if backend == "golden":
            return Accelerator(None)
        if backend == "pynq":
            own = {key: value for key, value in options.items() if key not in _SIMULATOR_OPTIONS}
            return BoardAccelerator(PynqDevice(**own))
        module, name = _SIMULATORS[backend]
        return Accelerator(partial(getattr(importlib.import_module(module), name), **options))

    def load(self, source: str | os.PathLike[str] | Network) -> LoadedNetwork:
        """Takes a network or its file. A simulator builds the core that it was compiled for."""
        network = source if isinstance(source, Network) else fln.load(source)
        core = self._core_for(network.config)
        if core is None:
            return GoldenNetwork(network)
        return (CoreNetwork if network.programs else HostOnlyNetwork)(network, core)

    def close(self) -> None:
        self._cores.clear()
        self._open_cores.close()

    def __enter__(self) -> "Accelerator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _core_for(self, config: Config) -> Core | None:
        if self._connect and config not in self._cores:
            self._cores[config] = self._adopt(self._connect(config))
        return self._cores.get(config)

    def _adopt(self, device: Device) -> Core:
        return self._open_cores.enter_context(closing(Core(device)))


class BoardAccelerator(Accelerator):
    """Has one core, the one in its bitstream."""

    def __init__(self, device: PynqDevice) -> None:
        super().__init__(connect=None)
        self._bitstream, self._core = device.bitstream, self._adopt(device)

    def load(self, source: str | os.PathLike[str] | Network) -> LoadedNetwork:
        """A network of an earlier release runs on whichever core the bitstream has."""
        network = source if isinstance(source, Network) else fln.load(source)
        built = self._bitstream.config
        if network.upgraded and network.config.fingerprint != built.fingerprint:
            logging.getLogger(__name__).warning(
                "note: the bitstream's core is not the one that this network had, so each load "
                "schedules it again. To do that only once, give `firelane reschedule` the "
                "configuration that the bitstream was built from"
            )
            from sw.scheduling import reschedule  # noqa: PLC0415 - slow to import on a board.

            network = reschedule(network, built)
        return super().load(network)

    def _core_for(self, config: Config) -> Core:
        built = self._bitstream.config
        core = f"{self._bitstream.path}, of configuration '{built.name}',"
        check_fingerprint(config, built.fingerprint, core)
        return self._core
