"""Reads and writes `.fln` files. docs/fln-format.md describes the layout."""

import json
import logging
import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hw.spec import config
from hw.spec.errors import UserError, blaming, printable
from sw.fln.container import FORMAT_VERSION, Sections, read_sections, write_sections
from sw.fln.manifest import decode, encode
from sw.fln.migrations import migrate
from sw.fln.records import RECORDS
from sw.fln.released_cores import todays_config
from sw.network import Network

__all__ = ["FORMAT_VERSION", "RECORDS", "load", "read", "save"]


class Contents(NamedTuple):
    """A file as it is stored. The programs of an older architecture revision are left out."""

    network: Network
    #: Only if the programs were left out: the algorithm that each of their layers had.
    old_algorithms: list[str] | None = None


def save(net: Network, path: str | os.PathLike[str]) -> None:
    data = bytearray()
    manifest = json.dumps(encode(net, data), separators=(",", ":")).encode()
    write_sections(path, Sections(FORMAT_VERSION, config.ARCHITECTURE_REVISION, manifest, data))


def load(path: str | os.PathLike[str]) -> Network:
    """Opens a file of this release or an earlier one, which may have to be scheduled again."""
    network, algorithms = read(path)
    if algorithms is None:
        return network
    logging.getLogger(__name__).warning(
        "note: this network is from an earlier release, so each load schedules it again. "
        "To do that only once: firelane reschedule %s -o NEW.fln",
        printable(shlex.quote(os.fspath(path))),
    )
    from sw.scheduling import schedule_as_before  # noqa: PLC0415 - slow to import on a board.

    with blaming(path):
        return replace(schedule_as_before(network, network.config, algorithms), upgraded=True)


def read(path: str | os.PathLike[str]) -> Contents:
    with blaming(path):
        try:
            sections = read_sections(Path(path))
            root = migrate(json.loads(sections.manifest), sections.version)
            return _contents(root["Network"], sections)
        except OSError as error:
            raise UserError(f"cannot read: {error.strerror}") from error
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise UserError(f"malformed manifest: {error!r}") from error


def _contents(stored: dict[str, Any], sections: Sections) -> Contents:
    def decoded(members: dict[str, Any]) -> Network:
        data = memoryview(sections.data)
        return Network(**{key: decode(node, data) for key, node in members.items()})

    if sections.revision == config.ARCHITECTURE_REVISION:
        return Contents(decoded(stored))
    network = decoded(stored | {"programs": [], "scaler": None, "upgraded": True})
    layers = (layer for each in stored["programs"] for layer in each["Program"]["layers"])
    algorithms = [layer["LayerEntry"]["algorithm"] for layer in layers]
    return Contents(replace(network, config=todays_config(network.config)), algorithms)
