"""Runs one measurement, of our binary or of a peer, in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/release/bin"
# Of the ddp workload.
RANKS = 2
# Only a peer for text imports transformers.
IMAGES = "peers.workload:Workload"
TEXT = "peers.text:TextWorkload"

# Each peer is a function of its name, in this module.
_MODULES = {
    "composer": "run_composer",
    "composer_saving": "run_composer",
    "lightning": "run_lightning",
    "bare": "run_pytorch",
    "tuned": "run_pytorch",
    "compiled": "run_pytorch",
    "bare_eval": "run_pytorch",
    "tuned_eval": "run_pytorch",
    "compiled_eval": "run_pytorch",
    "floor": "floor",
    "dataloader": "run_pytorch",
    "ddp": "run_ddp",
    "ddp_tuned": "run_ddp",
    "pillow": "run_torchvision",
    "torchvision_v2": "run_torchvision",
    "transformers": "text",
}


class MeasurementError(Exception):
    """A contender failed. The message holds what it said."""


@dataclass(frozen=True)
class Request:
    file: str
    warmup: int
    steps: int
    threads: int


@dataclass(frozen=True)
class Sample:
    ms: float
    peak_rss_mb: float | None = None


def run_program(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise MeasurementError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def _run_ours(command: str, request: Request, *flags: object) -> str:
    return run_program(
        PROGRAMS / "composer", command, "-f", request.file, "--num_threads", request.threads, *flags
    )


def bench_ours(request: Request, key: str, *more_flags: object) -> Sample:
    """Takes the time from `key` of what `composer bench` reports."""
    flags = ("--json", "--warmup", request.warmup, "--steps", request.steps, "--repeats", 1)
    report = json.loads(_run_ours("bench", request, *flags, *more_flags))
    return Sample(report[key], report["peak_rss_mb"])


def load_ours(request: Request) -> Sample:
    """Times the loader alone, on the file's real data."""
    flags = ("--json", "--compare-real", "--warmup", 0, "--steps", request.steps, "--repeats", 1)
    return Sample(json.loads(_run_ours("bench", request, *flags))["real"]["loader_ms_per_batch"])


def save_ours(request: Request) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--save_folder", folder, "--num_threads", request.threads)
        pauses = run_program(PROGRAMS / "save_pause", request.steps // 2, request.file, *flags)
    return Sample(mean(json.loads(pauses)))


def decode_ours(request: Request) -> Sample:
    arguments = (request.warmup, request.steps, request.file, "--num_threads", request.threads)
    return Sample(float(run_program(PROGRAMS / "decode", *arguments)))


class Peer:
    """A worker process, which is idle between measurements. `kind` names its workloads' class."""

    def __init__(self, name: str, kind: str = IMAGES) -> None:
        self._name = name
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - open for as long as the worker
        self._worker = subprocess.Popen(
            [sys.executable, "-m", "peers.worker", _MODULES[name], name, kind],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self._answer()  # Its imports must not overlap anybody's measurement.

    def measure(self, request: Request) -> Sample:
        print(json.dumps(asdict(request)), file=self._worker.stdin, flush=True)
        return Sample(**self._answer())

    def close(self) -> None:
        self._worker.communicate()
        self._log.close()

    def _answer(self) -> dict[str, Any]:
        assert self._worker.stdout is not None
        line = self._worker.stdout.readline()
        if not line:
            self._log.seek(0)
            raise MeasurementError(f"{self._name} stopped:\n{self._log.read()}")
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise MeasurementError(f"{self._name} failed:\n{answer['error']}")
        return answer


def start_up(name: str, request: Request) -> Sample:
    """The time from a new process's start to its first finished batch; for us, to its exit."""
    start = time.perf_counter()
    if name == "ours":
        with tempfile.TemporaryDirectory() as folder:
            _run_ours("train", request, "--max_duration", "1ba", "--output_dir", folder)
            return Sample(1e3 * (time.perf_counter() - start))
    peer = Peer(name)
    peer.measure(request)
    sample = Sample(1e3 * (time.perf_counter() - start))
    peer.close()
    return sample
