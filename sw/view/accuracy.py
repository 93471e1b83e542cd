"""Words for the compiler's check of its own result."""

import math
from dataclasses import replace

from hw.spec.descriptors import Weights, decode_table
from sw.layers.base import operations
from sw.network import Network
from sw.network.accuracy import Accuracy
from sw.network.program import Program

#: A longer list of layers is cut short.
_MOST_NAMES = 3
#: In dB. Only new inputs are to blame if those that were fitted to fare much better.
_POOR = 12


def accuracy_lines(network: Network) -> list[str]:
    if (accuracy := network.accuracy) is None:
        return []
    ratios = ", ".join(f"{name} {_ratio(each)}" for name, each in accuracy.decibels.items())
    inputs = f"{accuracy.inputs} held-back calibration input{'s' * (accuracy.inputs > 1)}"
    if accuracy.refitted:
        inputs += " (used for calibration afterwards)"
    elif not accuracy.inputs:
        inputs = "the one calibration input (give more for a fair check)"
    lines = [f"Signal to noise, int8 against float, on {inputs}: {ratios}"]
    if accuracy.refitted and min(accuracy.decibels.values()) < min(
        _POOR, accuracy.repair_gain[1] / 2
    ):
        lines.append("The calibration inputs are too few for their variety: give more of them")
    if accuracy.repairs:
        before, after = map(_ratio, accuracy.repair_gain)
        lines.append(
            f"On the inputs that it was fitted to, repairs took it from {before} to {after}"
        )
    return lines + _table_cost(network, accuracy) + _host_cost(network, accuracy)


def _table_cost(network: Network, accuracy: Accuracy) -> list[str]:
    if not (names := [each.layer for each in accuracy.repairs if each.remedy == "tables"]):
        return []
    cycles = sum(map(_cycles_lost_to_tables, network.programs))
    cost = f"{cycles:,} cycles, {cycles / network.predicted_cycles:.1%} of the run"
    return [f"Repaired with a table for each channel: {_listed(names)}. Loading tables: {cost}"]


def _cycles_lost_to_tables(program: Program) -> int:
    """What the run would save if each load of tables were one beat. Other work hides the rest."""
    from sw.schedule.cost.cycle_model import finish_times  # noqa: PLC0415 - slow to import on a board.

    config, table = program.config, decode_table(program.table)
    without = [
        replace(each, activation_table=False, tables=1, length=config.beat_bytes)
        if isinstance(each, Weights) and each.activation_table
        else each
        for each in table
    ]
    return max(max(finish_times(config, table)) - max(finish_times(config, without)), 0)


def _host_cost(network: Network, accuracy: Accuracy) -> list[str]:
    if not (names := [each.layer for each in accuracy.repairs if each.remedy == "host"]):
        return []
    work = operations((each for each in network.host_layers if each.name in names), network.shapes)
    cost = f"{work:,} operations"
    if (starts := len(network.graphs)) > accuracy.starts_unrepaired:
        cost += f", and the core starts {starts} times instead of {accuracy.starts_unrepaired}"
    return [f"Repaired by computing on the host: {_listed(names)}. That costs it {cost}"]


def _ratio(decibels: float) -> str:
    return "exact" if decibels == math.inf else f"{decibels:.1f} dB"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
