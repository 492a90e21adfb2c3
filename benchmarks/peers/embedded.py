"""Times the Trainer inside an application against the composer command, each in turn.

Only the command also writes metrics.jsonl.
"""

import argparse
import re
import sys
import tempfile
from statistics import median

from peers.contenders import PROGRAMS, ROOT, MeasurementError, run_program
from peers.report import markdown, ratio_of_rounds
from peers.turns import in_turn

# A second or two of each.
DURATIONS = {"mlp": "3000ba", "mnist": "200ba", "resnet20": "20ba"}


def rate_of(*command: object) -> float:
    output = run_program(*command)
    if rate := re.search(r"at (\d+) samples/s", output):
        return float(rate[1])
    raise MeasurementError(f"{command[0]} gave no throughput:\n{output}")


def measure(workload: str, rounds: int) -> list[str]:
    programs: list[list[object]] = [
        [PROGRAMS / "composer", "train", "-f"],
        [PROGRAMS / "embedded_run", "configured"],
        [PROGRAMS / "embedded_run", "bare"],
    ]
    rates: list[list[float]] = [[] for _ in programs]
    with tempfile.TemporaryDirectory() as folder:
        run = [ROOT / f"yamls/benchmarks/{workload}.yaml", "--output_dir", folder]
        run += ["--max_duration", DURATIONS[workload]]
        for index in range(rounds):
            for program, own in in_turn(list(zip(programs, rates, strict=True)), index):
                own.append(rate_of(*program, *run))
    command, *embedded = rates
    ratios = (ratio_of_rounds(each, command) for each in embedded)
    return [workload, f"{median(command):,.0f}", *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/embedded", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, help="default: 5")
    rounds = parser.parse_args().rounds
    try:
        rows = [measure(workload, rounds) for workload in DURATIONS]
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    heading = ["Workload", "The command's samples/s", "Embedded", "Without configure_process"]
    print(markdown([heading, *rows]))


if __name__ == "__main__":
    main()
