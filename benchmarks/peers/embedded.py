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

# A second or two of each.
DURATIONS = {"mlp": "3000ba", "mnist": "200ba", "resnet20": "20ba"}


def rate_of(*command: object) -> float:
    output = run_program(*command)
    if rate := re.search(r"at (\d+) samples/s", output):
        return float(rate[1])
    raise MeasurementError(f"{command[0]} gave no throughput:\n{output}")


def measure(workload: str, rounds: int) -> list[str]:
    command: list[float] = []
    configured: list[float] = []
    bare: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        run = [ROOT / f"yamls/benchmarks/{workload}.yaml", "--output_dir", folder]
        run += ["--max_duration", DURATIONS[workload]]
        for _ in range(rounds):
            command.append(rate_of(PROGRAMS / "composer", "train", "-f", *run))
            configured.append(rate_of(PROGRAMS / "embedded_run", "configured", *run))
            bare.append(rate_of(PROGRAMS / "embedded_run", "bare", *run))
    ratios = (ratio_of_rounds(rates, command) for rates in (configured, bare))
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
