from sim.coverage import tally


def write(path, **counts):
    points = {
        "line": "\x01t\x02line\x01h\x02TOP.firelane.core.engines.drain.output",
        "branch": "\x01t\x02branch\x01h\x02TOP.firelane.core.engines.drain",
        "toggle": "\x01t\x02toggle\x01h\x02TOP.firelane.core.registers",
    }
    path.write_text("".join(f"C '{points[kind]}' {count}\n" for kind, count in counts.items()))
    return path


def test_a_point_counts_once_if_any_run_reached_it(tmp_path):
    reached, present = tally(
        [
            write(tmp_path / "a.dat", line=0, branch=0, toggle=4),
            write(tmp_path / "b.dat", line=9, branch=0, toggle=1),
        ]
    )
    keys = [("drain", "lines"), ("registers", "toggles"), ("all", "lines")]
    assert [(reached[key], present[key]) for key in keys] == [(1, 2), (1, 1), (1, 2)]
