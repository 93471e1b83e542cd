"""`python -m sim.soak`"""

import argparse
import sys

from tabulate import tabulate
from tqdm import trange

from hw.spec.command import exit_status
from sim.soak.rounds import CORES, FAULTS_EACH_ROUND, INFERENCES_EACH_ROUND, Tally, soak_round


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m sim.soak",
        description=f"Runs rounds of {INFERENCES_EACH_ROUND} inferences and {FAULTS_EACH_ROUND} "
        f"faults, on {' and '.join(CORES)} in turn, and stops at the first that goes wrong.",
    )
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    arguments = parser.parse_args()

    tally = Tally()
    for index in trange(arguments.rounds, unit="round"):
        soak_round(arguments.seed + index, tally)

    rows = [(fault, status.name, runs) for (fault, status), runs in sorted(tally.endings.items())]
    print(tabulate(rows, headers=("Fault", "Status", "Runs")))
    print(
        f"\n{tally.inferences:,} right inferences of {tally.networks:,} networks, and "
        f"{tally.endings.total():,} faults, in {tally.cycles:,} cycles"
    )
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
