"""Times the cuda preset's composer beside PyTorch on one GPU, and prints one table.

Stock is a bare loop. Tuned adds channels-last, a fused optimizer and cuDNN's search for kernels,
and compiled adds torch.compile to that. Their batches lie ready on the GPU, and ours are drawn from
a pool there. resnet50 needs torchvision, and gpt2 transformers.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from peers.contenders import ROOT, MeasurementError, Peer, Request, run_program
from peers.report import markdown, ratio_of_rounds

PEERS = {"stock": "bare", "tuned": "tuned", "compiled": "compiled"}
# More batches than our loader makes ahead, or than our graphs take to be steady.
WARMUP = 20


@dataclass(frozen=True)
class Case:
    model: dict[str, Any]
    batch_size: int
    steps: int
    # None for text.
    image: tuple[int, int, int] | None = None
    classes: int = 10
    precision: str = "fp32"
    needs: str = "torch"

    def run(self, device: str) -> dict[str, Any]:
        pool = "cuda" if device == "gpu" else "cpu"
        images = {
            "total_dataset_size": 60000,
            "data_shape": self.image,
            "num_classes": self.classes,
            "num_unique_samples_to_create": 100,
            "shuffle": True,
            "device": pool,
        }
        text = {
            "split": "train",
            "tokenizer_name": "gpt2",
            "max_seq_length": 1024,
            "use_synthetic": True,
            "synthetic_num_unique_samples": 100,
            "synthetic_device": pool,
        }
        sgd, adamw = {"sgd": {"lr": 0.01, "momentum": 0.9}}, {"adamw": {"lr": 0.001}}
        return {
            "model": self.model,
            "train_dataset": {"synthetic": images} if self.image else {"lm": text},
            "train_batch_size": self.batch_size,
            "optimizers": sgd if self.image else adamw,
            "max_duration": "1000ba",
            "precision": self.precision,
            "device": device,
            "seed": 17,
        }


GPT2_SMALL = {"model_config": {"n_layer": 12, "n_embd": 768, "n_head": 12, "vocab_size": 50257}}
CASES = {
    "mlp": Case({"mlp": {"hidden_sizes": [256, 128]}}, 64, 500, (1, 28, 28)),
    "mnist": Case({"mnist_classifier": {}}, 128, 200, (1, 28, 28)),
    "resnet20": Case({"resnet_cifar": {"model_name": "resnet_20"}}, 128, 100, (3, 32, 32)),
    "resnet50": Case(
        {"resnet": {"model_name": "resnet50"}},
        256,
        15,
        (3, 224, 224),
        1000,
        "amp_bf16",
        "torchvision",
    ),
    "gpt2": Case({"gpt2": GPT2_SMALL}, 8, 15, precision="amp_bf16", needs="transformers"),
}


def time_ours(file: Path, steps: int) -> dict[str, float]:
    """On a GPU, one benchmark also times the step with its pool on the CPU."""
    flags = ("--json", "--warmup", WARMUP, "--steps", steps, "--repeats", 1)
    program = ROOT / "build/cuda/bin/composer"
    report = json.loads(run_program(program, "bench", "-f", file, *flags))
    host = report if report["pool_device"] == "cpu" else report.get("pools", {}).get("cpu")
    times = {"ours": report["ms_per_step"], "graphs": report["replayed_steps"] / steps}
    return times | {"host": host["ms_per_step"]} if host else times


def measure(
    case: Case, device: str, rounds: int, started: Callable[[str, str], Peer]
) -> dict[str, list[float]]:
    """A contender that fails is left with no times."""
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "ours").write_text(json.dumps(case.run(device)))
        timers = {"ours": partial(time_ours, folder / "ours", case.steps)}
        request = Request(str(folder / "ours"), WARMUP, case.steps, len(os.sched_getaffinity(0)))
        kind = "peers.on_device:OnDevice" if case.image else "peers.text:TextOnDevice"

        def time_peer(name: str) -> dict[str, float]:
            return {name: started(PEERS[name], kind).measure(request).ms}

        for name in PEERS if find_spec(case.needs) else ():
            timers[name] = partial(time_peer, name)

        times: dict[str, list[float]] = {name: [] for name in (*timers, "host", "graphs")}
        for _ in range(rounds):
            for name, timer in list(timers.items()):
                try:
                    for key, value in timer().items():
                        times[key].append(value)
                except MeasurementError as error:
                    print(error, file=sys.stderr)
                    times[name].clear()
                    del timers[name]
            # Each round would compile again.
            timers.pop("compiled", None)
        return times


def cells(case: Case, times: dict[str, list[float]]) -> list[str]:
    def against(peer: str) -> str:
        if peer not in times:
            return f"needs {case.needs}"
        if not times[peer]:
            return "failed"
        return (
            ratio_of_rounds(times[peer], times["ours"][: len(times[peer])]) if times["ours"] else ""
        )

    ours = [f"{median(times[name]):.3g}" if times[name] else "failed" for name in ("ours", "host")]
    graphs = f"{min(times['graphs']):.0%}" if times["graphs"] else ""
    return [*ours, graphs, *map(against, PEERS)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check bench", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=CASES, default=CASES, help="default: all")
    add("--rounds", type=int, choices=range(1, 11), default=3, help="default: 3")
    add("--device", choices=("gpu", "cpu"), default="gpu", help="cpu rehearses the script")
    options = parser.parse_args()
    # A peer forks for each measurement, so its imports must not start CUDA.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

    ours = ["Our ms", "With the pool on the CPU", "Steps as graphs"]
    rows = [["Workload", *ours, *(f"Against {p}" for p in PEERS)]]
    with ExitStack() as cleanup:

        @cache
        def started(function: str, kind: str) -> Peer:
            return cleanup.enter_context(closing(Peer(function, kind)))

        for name in options.workloads:
            times = measure(CASES[name], options.device, options.rounds, started)
            rows.append([name, *cells(CASES[name], times)])
            # So that a run which is cut short loses little.
            print(*rows[-1], sep="  ", file=sys.stderr)
    print(markdown(rows))
    sys.exit(any("failed" in row for row in rows))


if __name__ == "__main__":
    main()
