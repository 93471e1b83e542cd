"""Counts the carry chains that each register feeds."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from hw.synth.netlist import Cell, Net, Netlist

_CARRY = "CARRY4"


def chains_fed(netlist: Netlist, nets: Iterable[Net]) -> Counter[Net]:
    """Counts the chains that each register's output among `nets` reaches, directly or by LUTs.

    A chain is a run of CARRY4 cells, each with its CO on the next one's CI.
    """

    @cache
    def chains(net: Net) -> frozenset[Cell]:
        found: set[Cell] = set()
        for load in netlist.loads.get(net, ()):
            if load.kind == _CARRY:
                found.add(_first_of_chain(netlist, load))
            elif not load.is_clocked:
                found.update(*map(chains, load.outputs.values()))
        return frozenset(found)

    outputs = (net for net in nets if net in netlist.drivers and netlist.drivers[net][0].is_clocked)
    return Counter({net: len(chains(net)) for net in outputs})


def _first_of_chain(netlist: Netlist, cell: Cell) -> Cell:
    while (carry := cell.inputs.get(("CI", 0), -1)) in netlist.drivers:
        previous, (port, _) = netlist.drivers[carry]
        if (previous.kind, port) != (_CARRY, "CO"):
            break
        cell = previous
    return cell
