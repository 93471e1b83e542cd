import pytest

from hw.spec.config_file import board_config
from sw import Accelerator


@pytest.fixture(scope="session")
def tiny():
    return board_config("tiny")


@pytest.fixture(scope="session")
def tiny_mobile():
    return board_config("tiny-mobile")


@pytest.fixture(scope="session")
def pynq_z2():
    return board_config("pynq-z2")


@pytest.fixture(scope="module")
def rtl():
    with Accelerator.open("rtl") as fpga:
        yield fpga
