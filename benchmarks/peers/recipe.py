"""Times yamls/recipes/fashion_mnist_fast.yaml and a stock PyTorch script in turn.

Each time is of a whole process, from its launch to its accuracy on the test set. `--ablate` instead
changes one thing of the recipe at a time, and scores on images held out of the training set.
"""

import argparse
import copy
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import yaml

from peers.contenders import PROGRAMS, ROOT, MeasurementError, run_program

Config = dict[str, Any]

RECIPE = ROOT / "yamls/recipes/fashion_mnist_fast.yaml"
ACCURACY = "metrics/eval/Accuracy"
HELD_OUT = 10_000
SGD = {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 5e-4}
ADDED: dict[str, Config] = {
    "ema": {"half_life": "20ba"},
    "swa": {"swa_start": "0.75dur", "update_interval": "10ba"},
    "sam": {"interval": 5},
    "mixup": {},
    "cutmix": {},
    "cutout": {"length": 0.3},
    "randaugment": {"severity": 3, "depth": 1},
    "blurpool": {},
    "squeeze_excite": {"min_channels": 64, "latent_channels": 16},
    "ghost_batchnorm": {},
    "weight_standardization": {},
    "selective_backprop": {},
    "layer_freezing": {"freeze_start": 0},
}
CHANGES: dict[str, Config] = {
    "SGD in place of Muon": {"optimizers": {"sgd": SGD}},
    "AdamW in place of Muon": {"optimizers": {"adamw": {"lr": 0.004}}},
    "Without `label_smoothing`": {"algorithms": {"label_smoothing": None}},
    "With flips": {"train_dataset": {"fashion_mnist": {"flip": True}}},
    **{f"With `{name}`": {"algorithms": {name: keys}} for name, keys in ADDED.items()},
}


@dataclass(frozen=True)
class Result:
    accuracy: float
    seconds: float


def timed(train: Callable[[], float]) -> Result:
    start = time.perf_counter()
    return Result(train(), time.perf_counter() - start)


def train_ours(config: Config, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "run.yaml")
        settings = {**config, "seed": seed, "output_dir": folder, "run_name": "run"}
        file.write_text(yaml.safe_dump(settings, sort_keys=False))
        run_program(PROGRAMS / "composer", "train", "-f", file)
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    scores = [record[ACCURACY] for record in map(json.loads, lines) if ACCURACY in record]
    return float(scores[-1])


def train_stock(seed: int) -> float:
    installed = Path("/usr/share/datasets/fashion-mnist")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    data = installed if installed.exists() else cache / "composer/datasets/fashion_mnist"
    return float(run_program(sys.executable, "-m", "peers.stock_convnet", data, seed))


def row(name: str, results: list[Result]) -> str:
    accuracies = [100 * result.accuracy for result in results]
    seconds = mean(result.seconds for result in results)
    spread = f"{min(accuracies):.2f}-{max(accuracies):.2f}"
    return f"| {name} | {mean(accuracies):.2f} ({spread}) | {seconds:.1f} |"


def compare(recipe: Config, seeds: range) -> None:
    ours, stock = [], []
    for seed in seeds:
        ours.append(timed(partial(train_ours, recipe, seed)))
        stock.append(timed(partial(train_stock, seed)))
        print(f"seed {seed}: ours {ours[-1]}, stock {stock[-1]}", file=sys.stderr)
    print(row("The recipe", ours), row("Stock PyTorch", stock), sep="\n")
    ratios = ", ".join(f"{b.seconds / a.seconds:.2f}" for a, b in zip(ours, stock, strict=True))
    print(f"\nStock's time over ours, by seed: {ratios}")


def changed(recipe: Config, change: Config) -> Config:
    """Algorithms join the recipe's, or leave it if they are None. Other keys are replaced."""
    config = copy.deepcopy({**recipe, **change})
    algorithms = {**recipe["algorithms"], **change.get("algorithms", {})}
    config["algorithms"] = {name: keys for name, keys in algorithms.items() if keys is not None}
    config["train_dataset"]["fashion_mnist"]["holdout"] = HELD_OUT
    config["val_dataset"]["fashion_mnist"].update(is_train=True, holdout=HELD_OUT, use_holdout=True)
    return config


def ablate(recipe: Config, seeds: range) -> None:
    for name, change in {"The recipe": {}, **CHANGES}.items():
        config = changed(recipe, change)
        print(row(name, [timed(partial(train_ours, config, seed)) for seed in seeds]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/recipe", description=__doc__)
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=3, help="default: 3")
    options = parser.parse_args()
    print("| Run | Accuracy, %: mean (range) | Seconds |\n|---|---|---|")
    run = ablate if options.ablate else compare
    try:
        run(yaml.safe_load(RECIPE.read_text()), range(1, options.seeds + 1))
    except MeasurementError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
