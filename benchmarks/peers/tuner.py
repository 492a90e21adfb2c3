"""Judges the tuner on three models whose memory_limit rules out the fastest strategies.

An exhaustive search runs every candidate with no limit. That gives the error of the cost model's
memory for each, and the fastest few that stay within the limit. Those are then timed again in
turn with what PROFILE and COSTMODEL have chosen.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from peers.contenders import PROGRAMS, ROOT, MeasurementError, run_program
from peers.report import markdown
from peers.turns import in_turn

MODELS = ("resnet20", "vit", "mlp")
# One search's timings are too few to tell which of its fastest is the best.
FINALISTS = 4
MODES: dict[str, tuple[str, ...]] = {
    "PROFILE": (),
    "COSTMODEL": ("--tuning.mode=COSTMODEL",),
}

Candidate = dict[str, Any]


@dataclass(frozen=True)
class Search:
    candidates: dict[str, Candidate]
    best: str
    seconds: float


def _tune(file: Path, folder: Path, *flags: object) -> Search:
    start = time.perf_counter()
    run_program(PROGRAMS / "composer", "tune", "-f", file, "--tuning.project_dir", folder, *flags)
    seconds = time.perf_counter() - start
    record = json.loads((folder / "trials.json").read_text())
    return Search({entry["name"]: entry for entry in record["candidates"]}, record["best"], seconds)


def _steps(untimed: int, timed: int) -> tuple[str, str]:
    return f"--tuning.profile_start_step={untimed}", f"--tuning.profile_end_step={untimed + timed}"


def _measured(candidate: Candidate, key: str) -> float:
    if candidate["result"]["status"] != "completed":
        raise MeasurementError(f"{candidate['name']}: {candidate['result']['error']}")
    return float(candidate["result"]["cost"][key])


def _errors(search: Search, key: str) -> dict[str, float]:
    return {
        name: candidate["predicted"][key] / _measured(candidate, key) - 1
        for name, candidate in search.candidates.items()
    }


def _time_again(candidate: Candidate, folder: Path) -> float:
    """A search over one stage is one trial."""
    flags = ("--sharding.enable_tuning", f"--sharding.tuning_range={candidate['stage']}")
    file = folder / "exhaustive" / candidate["name"] / "run.yaml"
    search = _tune(file, folder / "again", *flags, *_steps(2, 8))
    return _measured(search.candidates[search.best], "step_seconds")


def _time_in_turn(candidates: list[Candidate], folder: Path, rounds: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {candidate["name"]: [] for candidate in candidates}
    for index in range(rounds):
        for candidate in in_turn(candidates, index):
            seconds[candidate["name"]].append(_time_again(candidate, folder))
    return {name: median(times) for name, times in seconds.items()}


def _judge(model: str, folder: Path, rounds: int) -> dict[str, Any]:
    file = ROOT / f"yamls/benchmarks/tuner/{model}.yaml"
    limit = int(yaml.safe_load(file.read_text())["memory_limit"].removesuffix("MB")) * 10**6
    everything = ("--tuning.prune=false", "--tuning.max_num_trial=1000", "--tuning.debug")
    print(f"{model}: the exhaustive search", file=sys.stderr)
    exhaustive = _tune(
        file, folder / "exhaustive", *everything, "--memory_limit=null", *_steps(2, 3)
    )
    candidates = exhaustive.candidates
    fitting = [name for name in candidates if _measured(candidates[name], "peak_bytes") <= limit]
    fitting.sort(key=lambda name: _measured(candidates[name], "step_seconds"))
    result: dict[str, Any] = {
        "candidates": len(candidates),
        "fitting": len(fitting),
        "limit_binds": exhaustive.best not in fitting,
        "memory_errors": _errors(exhaustive, "peak_bytes"),
        "time_errors": _errors(exhaustive, "step_seconds"),
        "choices": {},
    }
    if rounds == 0:
        return result

    print(f"{model}: the tuner, and the finalists", file=sys.stderr)
    searches = {mode: _tune(file, folder / mode, *flags) for mode, flags in MODES.items()}
    finalists = dict.fromkeys([*fitting[:FINALISTS], *(s.best for s in searches.values())])
    seconds = _time_in_turn([candidates[name] for name in finalists], folder, rounds)
    best = min((name for name in finalists if name in fitting), key=seconds.__getitem__)
    result |= {"finalists": seconds, "best": best}
    for mode, search in searches.items():
        result["choices"][mode] = {
            "name": search.best,
            "fits": search.best in fitting,
            "behind_best": seconds[search.best] / seconds[best] - 1,
            "trials": sum(entry["result"] is not None for entry in search.candidates.values()),
            "seconds": search.seconds,
        }
    return result


def _spread(errors: dict[str, float]) -> str:
    return f"{median(map(abs, errors.values())):.1%}, {max(errors.values(), key=abs):+.1%}"


def _print(results: dict[str, dict[str, Any]]) -> None:
    errors = [["Model", "Candidates", "Fit", "Limit binds", "Memory: median, worst error", "Time"]]
    choices = [["Model", "Mode", "Choice", "Fits", "Behind the best", "Trials", "Seconds"]]
    for model, result in results.items():
        counts = [str(result[key]) for key in ("candidates", "fitting", "limit_binds")]
        spreads = [_spread(result[key]) for key in ("memory_errors", "time_errors")]
        errors.append([model, *counts, *spreads])
        for mode, choice in result["choices"].items():
            cells = "{name} {fits} {behind_best:.1%} {trials} {seconds:.0f}".format_map(choice)
            choices.append([model, mode, *cells.split()])
    print("\n\n".join(markdown(table) for table in (errors, choices) if len(table) > 1))


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/tuner", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    add(
        "--rounds",
        type=int,
        choices=range(100),
        metavar="N",
        default=9,
        help="default: 9; 0 judges only the cost model",
    )
    add("--json", action="store_true", help="print one JSON object, with every candidate's errors")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            results = {
                model: _judge(model, Path(folder) / model, options.rounds)
                for model in options.models
            }
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    if options.json:
        print(json.dumps(results))
    else:
        _print(results)


if __name__ == "__main__":
    main()
