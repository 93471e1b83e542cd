import numpy as np
import pytest

from hw.spec.descriptors import TABLE_WORDS
from hw.spec.tables import can_pack


@pytest.mark.parametrize("first", [0, 100, 255])
@pytest.mark.parametrize(
    ("jump", "fits"), [(-3, False), (-2, True), (13, True), (14, False), (128, False)]
)
def test_one_jump_in_one_channel_decides_whether_tables_pack(first, jump, fits):
    tables = np.full((3, TABLE_WORDS), first)
    tables[2, -1] += jump
    assert can_pack(tables.astype(np.uint8)) == fits
