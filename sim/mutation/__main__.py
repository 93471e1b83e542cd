"""`python -m sim.mutation`, in a checkout."""

import argparse
import sys

from joblib import Parallel, delayed

from sim.mutation.faults import listed_faults
from sim.mutation.trial import ROOT, failure_in, first_failure


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m sim.mutation",
        description="Injects each fault of sim/mutation/faults.yaml into a copy of the checkout, "
        "and names the first test that fails.",
    )
    parser.add_argument("only", nargs="*", metavar="TEXT", help="part of a fault's file or name")
    parser.add_argument("--jobs", type=int, default=-1, help="faults at once; all cores by default")
    arguments = parser.parse_args()

    faults = [
        fault
        for fault in listed_faults()
        if any(text in f"{fault.path} {fault.name}" for text in arguments.only or [""])
    ]
    in_threads = Parallel(arguments.jobs, prefer="threads", return_as="generator")
    catchers = []
    for fault, test in zip(faults, in_threads(map(delayed(first_failure), faults)), strict=True):
        print(f"{fault.path}: {fault.name}: {test or 'SURVIVED'}", flush=True)
        catchers += [test] if test else []

    if catchers and (broken := failure_in(ROOT, sorted(set(catchers)))):
        sys.exit(f"{broken} fails without any fault, so there is no score")
    print(f"The tests caught {len(catchers)} of {len(faults)} faults.")
    sys.exit(len(catchers) < len(faults))


if __name__ == "__main__":
    main()
