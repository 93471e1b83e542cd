"""What a descriptor reads and writes, and so which others it must not overtake."""

from dataclasses import dataclass

from hw.spec.descriptors import Kind

#: A set of addresses in a memory, with a bit for each. Two are intersected in one operation.
Cells = int
#: An outline has a bit for every 64 scratchpad words.
_OUTLINE_SHIFT = 6


def cells(start: int, length: int) -> Cells:
    return (1 << length) - 1 << start


@dataclass(slots=True)
class Footprint:
    kind: Kind
    reads: Cells = 0  #: In the scratchpad.
    writes: Cells = 0
    #: In the memories of constants, which `Weights` descriptors write and others read.
    constants: Cells = 0
    data: range = range(0)  #: Bytes in the data buffer, which stores write and loads read.
    #: Whether it uses what the array's engine keeps from one descriptor to the next: partial sums,
    #: an average's sums, or a row of pooling.
    stateful: bool = False

    def outline(self) -> Cells:
        """Returns a short set, for a quick test: footprints conflict only if theirs intersect."""
        flags = self.stateful | bool(self.data) << 1
        return flags | (_outline(self.reads) | _outline(self.writes)) << 2

    def conflicts(self, other: "Footprint") -> bool:
        """Whether the results depend on which descriptor runs first, constants aside."""
        if self.reads & other.writes or self.writes & other.reads or self.writes & other.writes:
            return True
        if self.data and other.data and Kind.STORE in (self.kind, other.kind):
            return self.data.start < other.data.stop and other.data.start < self.data.stop
        return self.stateful and other.stateful

    def waits_for(self, earlier: "Footprint") -> bool:
        """Whether an `after_*` field must hold this descriptor back until `earlier` has ended."""
        if self.kind is earlier.kind:
            # An engine's pipeline keeps its own accesses in order, except a read after a write.
            return bool(self.reads & earlier.writes)
        return self.conflicts(earlier)


def _outline(words: Cells) -> Cells:
    if not words:
        return 0
    first, last = ((each.bit_length() - 1) >> _OUTLINE_SHIFT for each in (words & -words, words))
    return cells(first, last + 1 - first)
