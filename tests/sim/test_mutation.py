"""That the faults still fit the source. `make mutation` runs the tests on each."""

import ast

import pytest

from sim.mutation.faults import Fault, listed_faults
from sim.mutation.trial import ROOT, failure_in


@pytest.mark.parametrize("fault", listed_faults(), ids=lambda fault: fault.name)
def test_fault_changes_the_code(fault):
    source = (ROOT / fault.path).read_text()
    assert ast.dump(ast.parse(fault.inject(source))) != ast.dump(ast.parse(source))


def test_fault_that_fits_twice_is_refused():
    with pytest.raises(ValueError, match="must occur once"):
        Fault("a.py", "twice", "1", "2").inject("x = 1 + 1")


def test_only_a_failed_test_is_a_verdict(tmp_path):
    for name, text in {"right": "assert 1", "wrong": "assert 0", "broken": "("}.items():
        (tmp_path / f"test_{name}.py").write_text(f"def test_it(): {text}")
    assert failure_in(tmp_path, ["test_right.py"]) is None
    assert failure_in(tmp_path, ["test_wrong.py"]) == "test_wrong.py::test_it"
    with pytest.raises(RuntimeError, match="without a verdict"):
        failure_in(tmp_path, ["test_broken.py"])
