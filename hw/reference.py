"""Writes docs/reference.md from the definitions: `python -m hw.reference`."""

import inspect
import re
from dataclasses import fields
from enum import Enum

from tabulate import tabulate

from hw.spec import descriptors, registers
from hw.spec.descriptors import Descriptor, bit_fields

_MEMBER_COMMENT = re.compile(r"^ +(\w+) = \w+  #: (.*)$", re.MULTILINE)


def reference() -> str:
    sections = [
        "# Registers and descriptors",
        "Generated from `hw/spec` by `python -m hw.reference > docs/reference.md`.",
        "## Registers",
        inspect.getdoc(registers),
        _members(registers.Register, "Address"),
        "### Control",
        _members(registers.Control, "Mask"),
        "### Status",
        _members(registers.Status, "Mask"),
        "### Layer counters",
        inspect.getdoc(registers.Counter),
        (
            "Between runs, a counter is at "
            f"`{registers.COUNTERS_BASE:#x} + {registers.COUNTER_SLOT_BYTES} * layer + 4 * index`. "
            f"Layers past the {registers.COUNTER_SLOTS}th are counted with it."
        ),
        _members(registers.Counter, "Index"),
        "## Descriptors",
        inspect.getdoc(descriptors),
        (
            f"A descriptor is {descriptors.DESCRIPTOR_BYTES} bytes, little-endian, with its kind "
            f"in the lowest {descriptors.KIND_BITS} bits. A field from 1 up is stored less one."
        ),
    ]
    common = [each.name for each in fields(Descriptor)]
    sections.append(_fields(descriptors.Conv, common))
    for kind, each in descriptors.DESCRIPTOR_TYPES.items():
        sections += [f"### {each.__name__}: kind {kind:d}", inspect.getdoc(each)]
        if each is descriptors.Depthwise:
            sections.append("Its fields are those of `Conv`.")
        else:
            own = [name for name in bit_fields(each) if name not in common]
            sections.append(_fields(each, own))
    return "\n\n".join(map(str, sections))


def _members(enumeration: type[Enum], heading: str) -> str:
    comments = dict(_MEMBER_COMMENT.findall(inspect.getsource(enumeration)))
    rows = [(f"`{each.name}`", f"{each.value:#04x}", comments[each.name]) for each in enumeration]
    return tabulate(rows, ("Name", heading, "Meaning"), "github", disable_numparse=True)


def _fields(descriptor_type: type[Descriptor], names: list[str]) -> str:
    docs = {each.name: each.metadata["doc"] for each in fields(descriptor_type)}
    rows = [
        (f"`{each.name}`", each.offset, each.bits, each.least, docs[each.name])
        for each in map(bit_fields(descriptor_type).__getitem__, names)
    ]
    return tabulate(rows, ("Field", "First bit", "Bits", "Starts at", "Meaning"), "github")


if __name__ == "__main__":
    print(reference())
