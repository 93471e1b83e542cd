"""Turns a quantised graph into the descriptors and constants that one core runs.

`lowering` restates the graph in the core's terms, `search` fuses and tiles it, `tuning` times the
best tilings with the cycle model in `cost`, and `emission` writes the result.
docs/architecture.md explains each, and defines the words that they use.
"""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from hw.spec.config import Config
from hw.spec.descriptors import encode
from hw.spec.errors import UserError
from hw.spec.progress import progress
from hw.spec.winograd import Algorithm
from sw.network.program import Placement, Program
from sw.network.quantized import QuantizedGraph
from sw.schedule.cost.cycle_model import finish_times, run_cycles
from sw.schedule.emission.constants import Constants, EmptyConstants
from sw.schedule.emission.data_layout import place_data
from sw.schedule.emission.emitter import Emitter, MemoryMap
from sw.schedule.emission.layer_table import layer_table
from sw.schedule.lowering.layers import lower
from sw.schedule.lowering.operations import LoweredGraph, Tensor
from sw.schedule.search.cuts import Cutter
from sw.schedule.search.fusion import Segment, choose_segments
from sw.schedule.search.planner import Planner
from sw.schedule.search.tiler import Search
from sw.schedule.tuning import Tuner


@contextmanager
def _without_collections() -> Iterator[None]:
    """Pauses the garbage collector, which would take a third of the search's time.

    The search keeps many small objects to its end, and those that it drops are in no cycle.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_collections()
def schedule(
    graph: QuantizedGraph, config: Config, winograd: str = "auto", *, aligned_rows: bool = False
) -> Program:
    """Returns the quickest program that the search finds for `graph` on `config`.

    `winograd` is "auto", "off", or the tile size for every layer that suits it. With
    `aligned_rows`, each row of a packed input is whole words, so that the core can store it.
    """
    lowered = lower(graph, config.array.channels, aligned_rows=aligned_rows)
    search, constants = _search(lowered, config, winograd, Planner(), Cutter()), Constants(config)
    segments, memory_map, emitter = _tile_and_emit(lowered, search, constants)
    descriptors = emitter.table.descriptors
    times = finish_times(config, descriptors)

    def placements(tensors: dict[str, Tensor]) -> dict[str, Placement]:
        return {
            name: Placement(
                memory_map.offsets[t], *t.ddr_size, t.block_channels, t.slots, 8 * t.pixel_words
            )
            for name, t in tensors.items()
        }

    return Program(
        config=config,
        table=b"".join(map(encode, descriptors)),
        table_length=len(descriptors),
        constants=bytes(constants.content),
        data_bytes=memory_map.data_bytes,
        inputs=placements(lowered.inputs),
        outputs=placements(lowered.outputs),
        layers=layer_table(segments, emitter, times),
        predicted_cycles=run_cycles(times),
    )


@_without_collections()
def predict_cycles(graph: QuantizedGraph, configs: Iterable[Config]) -> list[int | None]:
    """Returns the cycles that `schedule` would predict on each core, or None if it would refuse.

    It lays out no weights, and cores with the same array share much of the search.
    """
    lower_for, planner, cutter = cache(partial(lower, graph)), Planner(), Cutter()

    def predict(config: Config) -> int | None:
        try:
            lowered = lower_for(config.array.channels)
            search = _search(lowered, config, "auto", planner, cutter)
            *_, emitter = _tile_and_emit(lowered, search, EmptyConstants(config))
        except UserError:
            return None
        return run_cycles(finish_times(config, emitter.table.descriptors))

    return [predict(config) for config in configs]


def _search(
    lowered: LoweredGraph, config: Config, winograd: str, planner: Planner, cutter: Cutter
) -> Search:
    return Search(config, planner.choosers(lowered, config, _algorithms(config, winograd)), cutter)


def _tile_and_emit(
    lowered: LoweredGraph, search: Search, constants: Constants
) -> tuple[list[Segment], MemoryMap, Emitter]:
    config = search.config
    chosen = choose_segments(lowered, search, config.buffers.scratchpad_words)
    memory_map = MemoryMap(*place_data(lowered, chosen))
    segments, emitter = [], Emitter(config, memory_map, constants)
    tuner = Tuner(config, memory_map)
    for segment in progress(chosen, "Scheduling"):
        segments.append(tuner.tune(segment))
        emitter.emit(segments[-1])
    emitter.table.finish()
    return segments, memory_map, emitter


def _algorithms(config: Config, winograd: str) -> tuple[Algorithm, ...]:
    built = [each for each in Algorithm if each == Algorithm.DIRECT or each.tile in config.winograd]
    choices = {"auto": tuple(built)} | {
        str(each.tile) if each else "off": (each,) for each in built
    }
    if winograd not in choices:
        raise UserError(
            f"configuration '{config.name}' cannot do --winograd {winograd}; "
            f"choose from {', '.join(choices)}"
        )
    return choices[winograd]
