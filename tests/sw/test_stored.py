"""Files as a release wrote them. They are never made again: each later release must open them."""

import zlib
from pathlib import Path

import numpy as np

from hw.spec.config_file import load_config
from sw import Accelerator, fln

STORED = Path(__file__).with_name("stored")


def test_network_of_format_1_gives_its_old_result():
    network = fln.load(STORED / "format-1.fln")
    pixels = (np.arange(12 * 14 * 3) * 37 % 256).astype(np.uint8).reshape(12, 14, 3)
    for backend in ("golden", "rtl"):
        with Accelerator.open(backend) as fpga:
            codes = fpga.load(network).run(network.encode_images([pixels])).codes
        assert zlib.crc32(codes["fc"].tobytes()) == 0xB0B6C4F3
        assert network.decode(codes)["prob"].argmax() == 4


def test_configuration_still_opens():
    assert load_config(STORED / "tiny.yaml") == fln.load(STORED / "format-1.fln").config
