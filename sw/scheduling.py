"""Schedules a whole quantised model for a core. A board can do this too, as it needs only numpy."""

from collections.abc import Sequence
from dataclasses import fields, replace

from hw.spec.config import Config
from hw.spec.winograd import Algorithm
from sw.frame.scheduling import schedule_programs
from sw.network import Network, QuantizedModel


def schedule_model(model: QuantizedModel, config: Config, winograd: str = "auto") -> Network:
    """`model` may be a network for another core."""
    programs, scaler = schedule_programs(model, config, winograd)
    shared = {field.name: getattr(model, field.name) for field in fields(QuantizedModel)}
    return Network(**shared, config=config, programs=programs, scaler=scaler)


def reschedule(network: Network, config: Config, winograd: str = "auto") -> Network:
    """As `schedule_model`, but keeps the DDR figures that were measured on the same board."""
    if config.board == network.config.board and config.measured_ddr is None:
        config = replace(config, measured_ddr=network.config.measured_ddr)
    return schedule_model(network, config, winograd)


def schedule_as_before(model: QuantizedModel, config: Config, algorithms: Sequence[str]) -> Network:
    """Schedules with the `--winograd` choice that gave the layers these `algorithms`.

    A file does not store that choice. It was "auto", unless another gives the same algorithms.
    """
    used = {Algorithm[name.upper()] for name in algorithms} - {Algorithm.DIRECT}
    if len(used) <= 1:
        network = schedule_model(model, config, str(used.pop().tile) if used else "off")
        entries = (entry for program in network.programs for entry in program.layers)
        if [entry.algorithm for entry in entries] == list(algorithms):
            return network
    return schedule_model(model, config)
