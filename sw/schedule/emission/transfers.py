"""Moves a segment's inputs and outputs between their buffers and DDR, some rows at a time."""

from bisect import bisect_left

from hw.spec.config import Config
from sw.schedule.emission import buffers
from sw.schedule.emission.buffers import Buffer
from sw.schedule.emission.table import DescriptorTable
from sw.schedule.lowering.operations import Tensor

#: A slice of fewer words is moved together with the next, as each descriptor has a cost.
_FEWEST_WORDS = 192


class Transfers:
    """Adds loads and stores to `table`, and remembers which rows of each buffer have moved."""

    def __init__(self, config: Config, table: DescriptorTable, offsets: dict[Tensor, int]) -> None:
        self._config, self._table, self._offsets = config, table, offsets
        #: Each tensor's buffer, with how many of its rows have moved.
        self._moved: dict[Tensor, tuple[Buffer, int]] = {}

    def load(self, buffer: Buffer, stop: int, owner: int) -> None:
        """Makes sure that the buffer holds its rows above row `stop` of the tensor."""
        before, done = self._moved.get(buffer.tensor, (None, 0))
        done, wanted = done if before is buffer else 0, bisect_left(buffer.region[0], stop)
        if wanted > done:
            wanted = max(wanted, done + _FEWEST_WORDS // buffer.row_stride)
            self._moved[buffer.tensor] = buffer, wanted
            offset = self._offsets[buffer.tensor.stored]
            for load in buffers.loads(buffer.rows(done, wanted), offset, self._config):
                self._table.add(load, owner, buffers.footprint(load))

    def store(self, buffer: Buffer, stop: int, owner: int) -> None:
        """Says that the buffer's rows above row `stop` of the tensor are complete."""
        rows, done = buffer.region[0], self._stored_rows(buffer)
        complete = bisect_left(rows, stop)
        enough = complete == len(rows) or (complete - done) * buffer.row_stride >= _FEWEST_WORDS
        if complete > done and enough:
            self._moved[buffer.tensor] = buffer, complete
            offset = self._offsets[buffer.tensor]
            for store in buffers.stores(buffer.rows(done, complete), offset, self._config):
                self._table.add(store, owner, buffers.footprint(store))

    def _stored_rows(self, buffer: Buffer) -> int:
        """Counts the buffer's first rows that are in DDR. The tile above may have stored a halo."""
        before, done = self._moved.get(buffer.tensor, (buffer, 0))
        start, stored = buffer.region[0].start, before.region[0][:done]
        return (
            stored.stop - start if before.region[1:] == buffer.region[1:] and start in stored else 0
        )
