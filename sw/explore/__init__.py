"""Finds the configuration that runs a model fastest on a board, without synthesising any."""

from collections import defaultdict
from dataclasses import dataclass, replace

from joblib import Parallel, delayed

from hw.spec.boards import Resources
from hw.spec.config import Array, Config
from hw.spec.errors import UserError
from hw.spec.progress import progress
from hw.spec.size import estimate_size
from sw.explore.candidates import neighbours, starting_points
from sw.network.quantized import QuantizedGraph
from sw.schedule import predict_cycles

#: Each round goes on from this many of the quickest cores so far.
_LEADERS = 2


@dataclass(frozen=True)
class Trial:
    """A configuration, its estimated size, and the model's predicted cycles on it."""

    config: Config
    size: Resources
    cycles: int


def explore(graphs: list[QuantizedGraph], start: Config, jobs: int | None = -1) -> list[Trial]:
    """Returns a trial for each configuration that was tried and can run `graphs`, quickest first.

    Thousands of cores fit a chip, so it changes one choice at a time in the quickest ones, until
    that gains nothing. Ports and clocks stay those of `start`. The trials run on joblib's current
    back end, which `joblib.parallel_config` can make a cluster.
    """
    found: list[Trial] = []
    tried: set[Config] = set()
    offered = list(starting_points(start))
    while fresh := [
        each
        for each in dict.fromkeys(replace(c, name=start.name) for c in offered)
        if each not in tried
    ]:
        tried.update(fresh)
        found += _try_all(graphs, fresh, jobs)
        found.sort(key=lambda trial: (trial.cycles, trial.size.lut))
        offered = [each for trial in found[:_LEADERS] for each in neighbours(trial.config)]
    if not found:
        raise UserError(f"no configuration that fits board '{start.board}' can run this model")
    return found


def _try_all(graphs: list[QuantizedGraph], configs: list[Config], jobs: int | None) -> list[Trial]:
    # Cores with the same array share much of the search, so they make one task.
    tasks: defaultdict[Array, list[Config]] = defaultdict(list)
    for config in configs:
        tasks[config.array].append(config)
    calls = (delayed(_try)(graphs, each) for each in tasks.values())
    results = Parallel(jobs, return_as="generator")(calls)
    return [trial for trials in progress(results, "Exploring", len(tasks)) for trial in trials]


def _try(graphs: list[QuantizedGraph], configs: list[Config]) -> list[Trial]:
    """Returns a trial for each configuration that can run every graph."""
    predictions = zip(configs, *(predict_cycles(graph, configs) for graph in graphs), strict=True)
    return [
        Trial(config, estimate_size(config), sum(cycles))
        for config, *cycles in predictions
        if None not in cycles
    ]
