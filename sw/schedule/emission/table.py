"""Orders descriptors so that each engine stays busy, and works out what each must wait for."""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from hw.spec.config import Config
from hw.spec.descriptors import QUEUE_DEPTH, SEQUENCE_BITS, WAIT_FIELDS, Conv, Descriptor, Kind
from hw.spec.errors import UserError
from sw.schedule.cost.durations import duration
from sw.schedule.cost.timing import DEPENDENCY_CYCLES
from sw.schedule.emission.footprints import Cells, Footprint

MOST_DESCRIPTORS = (1 << SEQUENCE_BITS) - 1
#: How many descriptors are candidates for the next place in the table.
_LOOKAHEAD = 80
#: A descriptor simply waits for all but this many of each engine's earlier ones. That delays
#: nothing, as the dispatcher cannot be so far ahead of an engine.
_REMEMBERED = QUEUE_DEPTH + 8


@dataclass(slots=True, eq=False)
class _Entry:
    descriptor: Descriptor
    owner: int
    footprint: Footprint
    outline: Cells
    serial: int  #: Its place in the order of adding.
    cycles: int
    waits: dict[Kind, int]  #: The `after_*` counts that are known so far.
    ready: int = 0  #: The estimated cycle at which those are reached.
    blockers: int = 0  #: Descriptors that must precede it, and are not yet in the table.
    followers: list["_Entry"] = field(default_factory=list)
    #: Once it is in the table: its number on its engine, from one, and its estimated end.
    count: int = 0
    end: int = 0


class DescriptorTable:
    """A list scheduler. Descriptors must be added in an order that is right if run one by one.

    Two whose footprints conflict keep that order. Of those that may come next, the table takes the
    one that could start soonest. So a descriptor that has to wait holds up neither its engine's
    queue nor the dispatcher, if there is other work nearby.
    """

    def __init__(self, config: Config) -> None:
        self.descriptors: list[Descriptor] = []
        self.owners: list[int] = []  #: The index of each descriptor's operation.
        self._config = config
        #: Those that are not yet in the table: `Weights` descriptors, and all others.
        self._pending_weights: list[_Entry] = []
        self._pending_others: list[_Entry] = []
        self._added = 0
        self._unblocked: list[_Entry] = []
        self._placed: dict[Kind, deque[_Entry]] = {kind: deque(maxlen=_REMEMBERED) for kind in Kind}
        self._free = dict.fromkeys(Kind, 0)
        self._waits = {kind: dict.fromkeys(Kind, 0) for kind in Kind}
        #: For each slot of the layer counters: the engine and the count of its first descriptor.
        self._openers: dict[int, tuple[Kind, int]] = {}

    def add(self, descriptor: Descriptor, owner: int, footprint: Footprint) -> None:
        serial, self._added = self._added, self._added + 1
        if serial == MOST_DESCRIPTORS:
            raise UserError(f"the network needs more than {MOST_DESCRIPTORS} descriptors")
        cycles, waits = duration(self._config, descriptor), self._waits[descriptor.kind].copy()
        entry = _Entry(descriptor, owner, footprint, footprint.outline(), serial, cycles, waits)
        self._wait_for_placed(entry)
        for earlier in self._pending_conflicts(entry):
            earlier.followers.append(entry)
            entry.blockers += 1
        self._pending(entry).append(entry)
        if not entry.blockers:
            self._unblocked.append(entry)
        if self._added - len(self.descriptors) > _LOOKAHEAD:
            self._place_next()

    def finish(self) -> list[Descriptor]:
        """Places the descriptors that are still pending, and returns the whole table."""
        while self._unblocked:
            self._place_next()
        return self.descriptors

    def _pending(self, entry: _Entry) -> list[_Entry]:
        weights = entry.footprint.kind is Kind.WEIGHTS
        return self._pending_weights if weights else self._pending_others

    def _pending_conflicts(self, entry: _Entry) -> list[_Entry]:
        footprint, outline, constants = entry.footprint, entry.outline, entry.footprint.constants
        if footprint.kind is Kind.WEIGHTS:
            return [each for each in self._pending_others if constants & each.footprint.constants]
        return [each for each in self._pending_weights if constants & each.footprint.constants] + [
            each
            for each in self._pending_others
            if outline & each.outline and footprint.conflicts(each.footprint)
        ]

    def _wait_for_placed(self, entry: _Entry) -> None:
        footprint, outline, waits = entry.footprint, entry.outline, entry.waits
        for kind, placed in self._placed.items():
            if not placed:
                continue
            by_constants = (kind is Kind.WEIGHTS) != (footprint.kind is Kind.WEIGHTS)
            unawaited = placed[-1].count - waits[kind]
            for earlier in islice(reversed(placed), unawaited):
                if (
                    footprint.constants & earlier.footprint.constants
                    if by_constants
                    else outline & earlier.outline and footprint.waits_for(earlier.footprint)
                ):
                    _wait(entry, earlier)
                    break
            waits[kind] = max(waits[kind], placed[0].count - 1)

    def _place_next(self) -> None:
        free = self._free
        entry = min(
            self._unblocked,
            key=lambda each: (max(each.ready, free[each.footprint.kind]), each.serial),
        )
        descriptor, kind = entry.descriptor, entry.footprint.kind
        self._unblocked.remove(entry)
        self._pending(entry).remove(entry)

        placed = self._placed[kind]
        entry.count = placed[-1].count + 1 if placed else 1
        entry.end = free[kind] = max(entry.ready, free[kind]) + entry.cycles
        placed.append(entry)
        if isinstance(descriptor, Conv):
            descriptor.opens_layer = descriptor.layer not in self._openers
            opener, count = self._openers.setdefault(descriptor.layer, (kind, entry.count))
            if opener is not kind:  # Or it could add to the counters before they are overwritten.
                entry.waits[opener] = max(entry.waits[opener], count)
        # An engine starts its descriptors in order, so each inherits the waits of the one before.
        waits = self._waits[kind]
        for engine, name in WAIT_FIELDS.items():
            waits[engine] = max(waits[engine], entry.waits[engine])
            setattr(descriptor, name, waits[engine])
        self.descriptors.append(descriptor)
        self.owners.append(entry.owner)

        for follower in entry.followers:
            if follower.footprint.kind is not kind or follower.footprint.waits_for(entry.footprint):
                _wait(follower, entry)
            follower.blockers -= 1
            if not follower.blockers:
                self._unblocked.append(follower)
        entry.followers.clear()


def _wait(entry: _Entry, earlier: _Entry) -> None:
    entry.waits[earlier.footprint.kind] = earlier.count
    entry.ready = max(entry.ready, earlier.end + DEPENDENCY_CYCLES)
