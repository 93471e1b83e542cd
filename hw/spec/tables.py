"""The packed form of activation tables, which halves their traffic through DDR.

Neighbouring entries of a smooth function differ little, so each is stored as a four-bit difference
from the one before. A block's tables are then `PACKED_WORDS` words, with a byte for each channel:
the first entry, `HEADER_WORDS` times, and then two differences in each word, the low half first.
"""

import numpy as np
from numpy.typing import NDArray

from hw.spec.descriptors import TABLE_WORDS

#: What a difference can be; it is stored modulo 16. Activation functions mostly rise.
DIFFERENCES = range(-2, 14)
#: One would do, but the weight loader's two ports must bring equally many beats.
HEADER_WORDS = 2
PACKED_WORDS = HEADER_WORDS + TABLE_WORDS // 2


def can_pack(tables: NDArray[np.uint8]) -> bool:
    """`tables` is [channel, entry]."""
    differences = np.diff(tables).astype(np.int8)  # Codes wrap, in the core too.
    return int(differences.min()) in DIFFERENCES and int(differences.max()) in DIFFERENCES


def pack(entries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns [block, word, channel] for tables that are given as [block, entry, channel]."""
    first = entries[:, :1]
    halves = np.diff(entries, axis=1, prepend=first) & 0xF
    pairs = halves[:, 0::2] | halves[:, 1::2] << 4
    return np.concatenate([*[first] * HEADER_WORDS, pairs], axis=1).astype(np.uint8)
