"""`python -m sim.coverage FILE...`: sums up the counts that Verilator took of one core."""

import argparse
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tabulate import tabulate

_POINT = re.compile(r"^C '(.*)' (\d+)$", re.MULTILINE)
#: A branch of an `if` or `case` is a line too.
_KINDS = {"line": "lines", "branch": "lines", "toggle": "toggles"}


def tally(files: Iterable[Path]) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
    """The points that any file has reached, and all points; by block and by kind."""
    counts: Counter[str] = Counter()
    for file in files:
        for point, count in _POINT.findall(file.read_text(encoding="utf-8")):
            counts[point] += int(count)
    reached: Counter[tuple[str, str]] = Counter()
    present: Counter[tuple[str, str]] = Counter()
    for point, count in counts.items():
        fields = dict(field.split("\x02") for field in point.split("\x01")[1:])
        block = fields["h"].replace(".engines.", ".").partition(".core.")[2].partition(".")[0]
        for key in {block or "core", "all"}:
            present[key, _KINDS[fields["t"]]] += 1
            reached[key, _KINDS[fields["t"]]] += count > 0
    return reached, present


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sim.coverage", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    reached, present = tally(parser.parse_args().files)

    def share(block: str, kind: str) -> str:
        done, total = reached[block, kind], present[block, kind]
        return f"{done / total:.1%} of {total:,}" if total else ""

    blocks = sorted({block for block, _ in present}, key=lambda block: (block == "all", block))
    rows = [(block, share(block, "lines"), share(block, "toggles")) for block in blocks]
    print(tabulate(rows, ["block", "lines and branches", "toggles"], stralign="right"))


if __name__ == "__main__":
    main()
