"""How the transfers of three engines share DDR, for the cycle model."""

from collections import deque
from dataclasses import dataclass
from math import inf

from hw.spec.config import Config
from hw.spec.descriptors import Kind

#: Memory serves its masters in turn, and weights come through two.
_MASTERS = {Kind.WEIGHTS: 2, Kind.LOAD: 1, Kind.STORE: 1}


@dataclass
class Flow:
    """One descriptor's traffic, which can start at cycle `earliest`."""

    earliest: float
    bytes_left: float
    rate: float  #: Bytes in a cycle, if nothing else were in the way.
    pause: int = 0  #: Cycles from the end of the engine's last transfer.


class SharedDdr:
    """Divides DDR's bandwidth among the engines, each of which runs its flows in order."""

    def __init__(self, config: Config) -> None:
        self._total = config.ddr.bytes_per_us / config.clocks.core_mhz
        self._queues: dict[Kind, deque[Flow]] = {kind: deque() for kind in _MASTERS}
        self._free_since = dict.fromkeys(_MASTERS, 0.0)
        self._now = 0.0

    def add(self, kind: Kind, flow: Flow) -> None:
        self._queues[kind].append(flow)

    def finish_one(self, until: float = inf) -> tuple[Kind, int] | None:
        """Advances time until a flow ends, and returns its engine and that cycle.

        If none has ended by the cycle `until`, it stops there and returns None.
        """
        heads = {kind: queue[0] for kind, queue in self._queues.items() if queue}
        if not heads and until == inf:
            raise ValueError("the descriptors wait for each other")
        starts = {
            kind: max(flow.earliest, self._free_since[kind]) + flow.pause
            for kind, flow in heads.items()
        }
        while self._now < until:
            rates = self._share({k: heads[k].rate for k in heads if starts[k] <= self._now})
            ends = {kind: self._now + heads[kind].bytes_left / rate for kind, rate in rates.items()}
            next_start = min((at for at in starts.values() if at > self._now), default=inf)
            then = min([next_start, until, *ends.values()])
            for kind, rate in rates.items():
                heads[kind].bytes_left = max(heads[kind].bytes_left - rate * (then - self._now), 0)
            self._now = then
            for kind, end in ends.items():
                if end == then:
                    self._queues[kind].popleft()
                    self._free_since[kind] = end
                    return kind, round(end)
        return None

    def _share(self, demands: dict[Kind, float]) -> dict[Kind, float]:
        """Returns each flow's rate under max-min fairness."""
        left, masters, rates = self._total, sum(_MASTERS[kind] for kind in demands), {}
        for kind in sorted(demands, key=lambda kind: demands[kind] / _MASTERS[kind]):
            rates[kind] = min(demands[kind], left * _MASTERS[kind] / masters)
            left, masters = left - rates[kind], masters - _MASTERS[kind]
        return rates
