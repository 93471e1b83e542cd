"""How the depthwise engine shares the scratchpad's read ports, for the cycle model."""

from bisect import insort


class ReadPorts:
    """Records the reads of stores and of the array's engine, and gives out the cycles left over."""

    def __init__(self) -> None:
        #: Each cycle at which the share of reserved cycles changes, and by how much.
        self._changes: list[tuple[float, float]] = []

    def reserve(self, start: int, stop: int, reads: int) -> None:
        """Spreads `reads` evenly from `start` to `stop`."""
        share = reads / max(stop - start, 1)
        insort(self._changes, (start, share))
        insort(self._changes, (max(stop, start + 1), -share))

    def serve(self, start: int, reads: int, cycles: int) -> int:
        """Returns when `reads` from `start` on are done, if alone they would take `cycles`."""
        now, left, reserved, pace = float(start), float(reads), 0.0, reads / cycles
        for then, change in self._changes:
            if then > now:
                rate = min(pace, max(1 - reserved, 0))
                if rate * (then - now) >= left:
                    return round(now + left / rate)
                now, left = then, left - rate * (then - now)
            reserved += change
        return round(now + left / pace)

    def forget(self, before: int) -> None:
        """Sums up the past, so that `serve` stays quick."""
        past = [change for then, change in self._changes if then <= before]
        self._changes[: len(past)] = [(before, sum(past))]
