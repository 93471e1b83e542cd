"""A killed process's buffers and lock last until the core has stopped."""

import fcntl
import os
import signal
import time
from contextlib import contextmanager

import pytest

from sw.driver.board import PynqDevice, keeper
from sw.driver.board.keeper import Keeper


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_held(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def hold(path):
    descriptor = os.open(path, os.O_CREAT)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


@contextmanager
def killed_afterwards(act, folder):
    """Runs `act` in a process of its own, and kills that process's whole group."""
    if (owner := os.fork()) == 0:
        try:
            os.setsid()
            _kept = act()
            (folder / "ready").touch()
            time.sleep(60)
        finally:
            os._exit(1)
    eventually((folder / "ready").exists)
    yield
    os.killpg(owner, signal.SIGKILL)
    os.waitpid(owner, 0)


def test_memory_and_lock_outlast_a_killed_owner(tmp_path, monkeypatch):
    (devices := tmp_path / "dri").mkdir()
    monkeypatch.setattr(keeper, "MEMORY_DEVICES", devices)
    memory, lock, camera = devices / "renderD128", tmp_path / "uio0", tmp_path / "video0"

    def stop():
        (tmp_path / "aborted").touch()
        eventually((tmp_path / "idle").exists)

    def open_everything():
        hold(memory), hold(camera)
        return Keeper(hold(lock), stop)

    with killed_afterwards(open_everything, tmp_path):
        assert not (tmp_path / "aborted").exists()
    eventually((tmp_path / "aborted").exists)
    assert [is_held(path) for path in (memory, lock, camera)] == [True, True, False]
    (tmp_path / "idle").touch()
    eventually(lambda: not is_held(memory) and not is_held(lock))


def test_a_dismissed_keeper_touches_nothing(tmp_path):
    lock = hold(tmp_path / "uio0")
    Keeper(lock, (tmp_path / "aborted").touch).close()
    os.close(lock)
    assert not is_held(tmp_path / "uio0")
    assert not (tmp_path / "aborted").exists()


@pytest.mark.usefixtures("board")
def test_the_device_has_its_keeper_stop_the_core(tmp_path, monkeypatch):
    PynqDevice().close()

    def open_device():
        owner = os.getpid()
        monkeypatch.setattr("sw.driver.control.stop", lambda _: note_stop(owner))
        return PynqDevice(program=False)

    def note_stop(owner):
        if os.getpid() != owner:
            (tmp_path / "aborted").touch()

    with killed_afterwards(open_device, tmp_path):
        assert not (tmp_path / "aborted").exists()
    eventually((tmp_path / "aborted").exists)
