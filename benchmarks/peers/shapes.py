"""Times shapes that the kernels were not tuned on, with `fast_paths` on and off in turn."""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from peers.contenders import PROGRAMS, MeasurementError, run_program
from peers.report import markdown, ratio_of_rounds

Config = dict[str, Any]

TIMED_MS = 150
CIFAR = (3, 32, 32)


@dataclass(frozen=True)
class Case:
    model: Config
    batch_size: int
    sample: tuple[int, ...]
    threads: int | None = None
    forward_only: bool = False

    def run(self) -> Config:
        data = {"total_dataset_size": 1_000_000, "data_shape": self.sample, "num_classes": 10}
        return {
            "model": self.model,
            "train_dataset": {"synthetic": data},
            "train_batch_size": self.batch_size,
            "optimizers": {"sgd": {"lr": 0.001, "momentum": 0.9}},
            "max_duration": "1ep",
            "device": "cpu",
            "num_threads": self.threads,
        }


def mlp(*widths: int) -> Config:
    return {"mlp": {"hidden_sizes": widths}}


def convnet(*widths: int, size: int = 3, stride: int = 1, pool: str = "max_pool2d") -> Config:
    layers: list[Config] = []
    for width in widths:
        shape = {"kernel_size": size, "stride": stride, "padding": size // 2}
        layers += [{"conv2d": {"out_channels": width, **shape}}, {"batch_norm": {}}, {"relu": {}}]
        layers.append({pool: {"kernel_size": 2}})
    return {"sequential": {"layers": [*layers, {"flatten": {}}, {"linear": {}}]}}


RESNET20 = {"resnet_cifar": {"model_name": "resnet_20"}}
MNIST: Config = {"mnist_classifier": {}}
CASES = {
    "mlp of 7, batch 16": Case(mlp(7), 16, (5,)),
    "mlp of 100, 50, batch 1": Case(mlp(100, 50), 1, (300,)),
    "mlp of 100, 50, batch 17": Case(mlp(100, 50), 17, (300,)),
    "mlp of 1000, 1000, batch 128": Case(mlp(1000, 1000), 128, (1000,)),
    "mlp of 40, batch 4096": Case(mlp(40), 4096, (33,)),
    "mlp of 512, batch 200, one thread": Case(mlp(512), 200, (784,), threads=1),
    "mnist, batch 1": Case(MNIST, 1, (1, 28, 28)),
    "mnist on 3 x 45 x 37, batch 9, one thread": Case(MNIST, 9, (3, 45, 37), threads=1),
    "resnet20, batch 2": Case(RESNET20, 2, CIFAR),
    "resnet20 on 3 x 50 x 50, batch 7, one thread": Case(RESNET20, 7, (3, 50, 50), threads=1),
    "resnet18 on 3 x 64 x 64, batch 4": Case(
        {"resnet": {"model_name": "resnet18"}}, 4, (3, 64, 64)
    ),
    "convnet of 6, 10, batch 32": Case(convnet(6, 10), 32, CIFAR),
    "convnet of 24, 40, batch 32": Case(convnet(24, 40), 32, CIFAR),
    "convnet of 48, 80, averaged, batch 5": Case(convnet(48, 80, pool="avg_pool2d"), 5, CIFAR),
    "convnet of 5 x 5 on 12 channels, batch 8": Case(convnet(32, 32, size=5), 8, (12, 40, 40)),
    "convnet of 11 x 11, stride 4, batch 4": Case(convnet(96, size=11, stride=4), 4, (3, 127, 127)),
    "convnet of 1 x 1 on 8 x 2 x 2, batch 256": Case(convnet(192, size=1), 256, (8, 2, 2)),
    "resnet20 in evaluation, batch 1": Case(RESNET20, 1, CIFAR, forward_only=True),
    "convnet of 24, 48 in evaluation, batch 50": Case(
        convnet(24, 48), 50, CIFAR, forward_only=True
    ),
    "convnet of 512 on 15 x 4 x 4, batch 32": Case(convnet(512, size=7), 32, (15, 4, 4)),
}


def time_step(case: Case, file: Path, fast: bool, steps: int) -> float:
    flags = ("--json", "--steps", steps, "--repeats", 1, f"--fast_paths={json.dumps(fast)}")
    mode = ["--forward-only"] if case.forward_only else []
    report = json.loads(run_program(PROGRAMS / "composer", "bench", "-f", file, *flags, *mode))
    return float(report["ms_per_step"])


def measure(case: Case, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "run.yaml"
        file.write_text(json.dumps(case.run()))
        steps = math.ceil(TIMED_MS / time_step(case, file, fast=True, steps=3))
        times = [
            [time_step(case, file, fast, steps) for fast in (True, False)] for _ in range(rounds)
        ]
    on, off = zip(*times, strict=True)
    return [f"{median(on):.3g}", ratio_of_rounds(off, on)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/shapes", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, help="default: 5")
    parser.add_argument("--only", default="", metavar="TEXT", help="the shapes whose names hold it")
    options = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if options.only in name}
    if not cases:
        parser.error(f"no shape's name holds '{options.only}'; they are {'; '.join(CASES)}")
    try:
        rows = [[name, *measure(case, options.rounds)] for name, case in cases.items()]
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    print(markdown([["Shape", "Our ms", "Against fast_paths: false"], *rows]))


if __name__ == "__main__":
    main()
