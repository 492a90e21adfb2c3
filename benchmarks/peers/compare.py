"""Times composer and its peers in turn, on the same LibTorch, threads, model and batch.

Stock is the fastest of MosaicML's Composer, Lightning and a bare PyTorch loop. Tuned is that loop
with channels-last and a fused optimizer, or under torch.compile if that is asked for and faster.
The floor is a step's direct multiplications at the machine's best rate for large matrices.
Workloads that end in `_eval` time inference, where tuned also folds BatchNorm.
`loader` times batches alone, against PyTorch's DataLoader. `startup` times a new process that
trains one batch. `overhead` is our Trainer's cost over a hand-written C++ loop. `save` is how long
training stands still for a checkpoint of resnet50: the mean of a run's first saves. `jpeg`
times batches of 64 training images from JPEG files on one thread, against torchvision's pipelines.
`ddp` times resnet20 on two ranks, which divide the threads and the batch, against PyTorch's
DistributedDataParallel on Gloo. `gpt_decoding` and `distilgpt2_decoding` time the greedy decoding
of a batch, against transformers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cpuinfo

from peers import contenders, photos, report
from peers.contenders import (
    IMAGES,
    PROGRAMS,
    RANKS,
    ROOT,
    TEXT,
    MeasurementError,
    Peer,
    Request,
    Sample,
)
from peers.turns import in_turn

# The steps of one round: (warm-up, timed).
STEPS = {
    "mlp": (50, 500),
    "mnist": (5, 20),
    "resnet20": (2, 5),
    "resnet9": (2, 3),
    "resnet50": (2, 2),
    "gpt": (2, 5),
    "resnet20_eval": (2, 10),
    "resnet50_eval": (2, 3),
    "gpt_decoding": (1, 4),
    "distilgpt2_decoding": (1, 2),
    "loader": (3, 20),
    "jpeg": (2, 8),
    "ddp": (3, 5),
}
WORKLOADS = (*STEPS, "startup", "overhead", "save")
DECODING = "_decoding"
EVAL = "_eval"
# Of one round, each after two batches.
SAVES = 2
DEFAULT_WORKLOADS = ("mlp", "mnist", "resnet20", "resnet9", "resnet50", "gpt", "loader")
PACKAGES = ("torch", "lightning", "mosaicml", "transformers")
PEERS = ("composer", "lightning", "bare", "tuned", "floor")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/compare", description=__doc__)
    add = parser.add_argument
    add(
        "--workloads",
        nargs="+",
        choices=WORKLOADS,
        default=DEFAULT_WORKLOADS,
        help=f"default: {' '.join(DEFAULT_WORKLOADS)}",
    )
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="for training; default: all")
    add("--compile", action="store_true", help="also try torch.compile, which takes minutes")
    add("--rounds", type=_positive, default=5, help="default: 5")
    add("--warmup", type=_positive, help="untimed steps a round; default: by workload")
    add("--steps", type=_positive, help="timed steps a round; default: by workload")
    add("--threads", type=_positive, default=len(os.sched_getaffinity(0)), help="default: all")
    add("--json", action="store_true", help="print one JSON object, with every sample")
    return parser.parse_args()


class Comparison:
    def __init__(self, options: argparse.Namespace, cleanup: ExitStack) -> None:
        self._options = options
        self._cleanup = cleanup
        self._peers: dict[tuple[str, str], Peer] = {}

    def run(self, workload: str) -> dict[str, Any]:
        samples: dict[str, list[Sample]] = {name: [] for name in self._contenders(workload)}
        names = list(samples)
        for index in range(self._options.rounds):
            for name in in_turn(names, index):
                samples[name].append(self._measure(name, workload))
            times = ", ".join(f"{name} {samples[name][-1].ms:.4g}" for name in names)
            print(f"{workload}, round {index + 1}, ms: {times}", file=sys.stderr)
        return report.summarise(samples)

    def _contenders(self, workload: str) -> list[str]:
        if workload == "loader":
            return ["ours", "dataloader"]
        if workload == "jpeg":
            return ["ours", "pillow", "torchvision_v2"]
        if workload == "ddp":
            return ["ours", "ddp", "ddp_tuned"]
        if workload == "save":
            return ["ours", "composer_saving"]
        if workload.endswith(DECODING):
            return ["ours", "transformers"]
        compiled = ["compiled"] if self._options.compile else []
        if workload.endswith(EVAL):
            return ["ours", *(name + EVAL for name in ("bare", "tuned", *compiled))]
        peers = [name for name in self._options.peers if name != "floor" or workload != "startup"]
        return ["ours", *peers, *compiled]

    def _request(self, workload: str, warmup: int, steps: int) -> Request:
        file = ROOT / f"yamls/benchmarks/{workload.removesuffix(DECODING).removesuffix(EVAL)}.yaml"
        return Request(str(file), warmup, steps, self._options.threads)

    def _steps(self, workload: str) -> tuple[int, int]:
        warmup, steps = STEPS[workload]
        return self._options.warmup or warmup, self._options.steps or steps

    @cached_property
    def _jpeg_request(self) -> Request:
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        warmup, steps = self._steps("jpeg")
        return Request(str(photos.write_run(folder, warmup + steps)), warmup, steps, threads=1)

    def _measure(self, name: str, workload: str) -> Sample:
        if workload == "startup":
            return contenders.start_up(name, self._request("mnist", warmup=0, steps=1))
        if workload == "save":
            request = self._request("resnet50", warmup=0, steps=2 * SAVES)
            return contenders.save_ours(request) if name == "ours" else self._ask(name, request)
        if workload == "jpeg":
            request = self._jpeg_request
            return contenders.load_ours(request) if name == "ours" else self._ask(name, request)
        if workload == "ddp":
            request = self._request("resnet20", *self._steps(workload))
            request = replace(request, threads=max(1, request.threads // RANKS))
            if name == "ours":
                return contenders.bench_ours(request, "ms_per_step", "-n", RANKS)
            return self._ask(name, request)
        request = self._request(workload, *self._steps(workload))
        if name != "ours":
            return self._ask(name, request, TEXT if "gpt" in workload else IMAGES)
        if workload.endswith(DECODING):
            return contenders.decode_ours(request)
        if workload.endswith(EVAL):
            return contenders.bench_ours(request, "ms_per_step", "--forward-only")
        key = "loader_ms_per_batch" if workload == "loader" else "ms_per_step"
        return contenders.bench_ours(request, key)

    def _ask(self, name: str, request: Request, kind: str = IMAGES) -> Sample:
        if (name, kind) not in self._peers:
            peer = self._peers[name, kind] = Peer(name, kind)
            self._cleanup.callback(peer.close)
        return self._peers[name, kind].measure(request)


def _compare(options: argparse.Namespace) -> dict[str, Any]:
    results: dict[str, Any] = {
        "cpu": cpuinfo.get_cpu_info().get("brand_raw", "unknown CPU"),
        "threads": options.threads,
        "rounds": options.rounds,
        "versions": {name: version(name) for name in PACKAGES},
        "workloads": {},
    }
    with ExitStack() as cleanup:
        comparison = Comparison(options, cleanup)
        for workload in options.workloads:
            if workload == "overhead":
                output = contenders.run_program(PROGRAMS / "trainer_overhead")
                results["overhead"] = json.loads(output)
            else:
                results["workloads"][workload] = comparison.run(workload)
    return results


def _print(results: dict[str, Any]) -> None:
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    print("{cpu}; threads: {threads}; rounds: {rounds};".format_map(results), versions)
    if results["workloads"]:
        print(f"\n{report.tables(results['workloads'])}")
    if "overhead" in results:
        print(f"\nTrainer overhead, microseconds a step: {json.dumps(results['overhead'])}")


def main() -> None:
    options = _parse_arguments()
    programs = {"overhead": "trainer_overhead", "save": "save_pause"}
    programs |= {workload: "decode" for workload in STEPS if workload.endswith(DECODING)}
    targets = {programs.get(workload, "composer") for workload in options.workloads}
    try:
        release = {**os.environ, "PRESET": "release"}
        subprocess.run([ROOT / "scripts/build", *targets], env=release, check=True)
        results = _compare(options)
    except (MeasurementError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    if options.json:
        print(json.dumps(results))
    else:
        _print(results)


if __name__ == "__main__":
    main()
