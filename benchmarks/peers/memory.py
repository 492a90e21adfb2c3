"""Peak tensor memory with and without sharding and recompute, ours and PyTorch's."""

import argparse
import ctypes
import gc
import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import distributed, multiprocessing, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.utils.checkpoint import checkpoint

from peers.contenders import PROGRAMS, ROOT, MeasurementError, run_program
from peers.report import markdown
from peers.run_pytorch import loop
from peers.workload import Workload

RANKS = 4
# The second step is the first to begin with the optimizer's state.
STEPS = 2
M_MMAP_THRESHOLD = -3
RESET_PEAK = "5"
WIDE_MLP = ROOT / "yamls/benchmarks/wide_mlp.yaml"
RESNET50 = ROOT / "yamls/benchmarks/resnet50.yaml"


def ours(file: Path, *flags: object) -> float:
    """In MB, on the rank that holds the most."""
    steps = ("--warmup", 1, "--steps", STEPS - 1, "--repeats", 1)
    report = run_program(PROGRAMS / "composer", "bench", "-f", file, "--json", *steps, *flags)
    return float(max(json.loads(report)["rank_peak_tensor_mb"]))


def _status_mb(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(key))


def theirs(workload: Workload, prepare: Callable[[nn.Module], nn.Module]) -> float:
    """In MB: how far resident memory grows, with every tensor given back as soon as it is freed.

    PyTorch's profiler cannot tell, since it misses what Gloo's threads free.
    """

    def train() -> None:
        model = prepare(workload.model())
        loop(workload, model, workload.optimizer(model))

    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 16 << 10)
    train()  # Loads the code and fills the caches, which are not to be counted.
    gc.collect()
    Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    before = _status_mb("VmRSS")
    train()
    return _status_mb("VmHWM") - before


def _fsdp(model: nn.Module) -> nn.Module:
    mesh = init_device_mesh("cpu", (RANKS,))
    for layer in [*(layer for layer in model.children() if isinstance(layer, nn.Linear)), model]:
        fully_shard(layer, mesh=mesh)
    return model


def _checkpointed(model: nn.Module) -> nn.Module:
    for name, stage in model.named_children():
        for block in stage.children() if name.startswith("layer") else ():
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    return model


def _be_rank(rank: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", (folder / "store").as_uri(), world_size=RANKS, rank=rank)
    ddp = partial(nn.parallel.DistributedDataParallel, gradient_as_bucket_view=True)
    peaks = []
    for prepare in (_fsdp, ddp):
        workload = Workload(WIDE_MLP, 0, STEPS)
        workload.batch_size //= RANKS
        peaks.append(theirs(workload, prepare))
    if rank == 0:
        (folder / "peaks").write_text(json.dumps(peaks))
    distributed.barrier()
    distributed.destroy_process_group()


def _row(name: str, plain: float, saving: float) -> list[str]:
    return [name, f"{plain:.0f}", f"{saving:.0f}", f"{saving / plain:.0%}"]


def sharding() -> list[list[str]]:
    stages = [ours(WIDE_MLP, "-n", RANKS, "--sharding.stage", stage) for stage in range(4)]
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(_be_rank, (Path(folder),), RANKS)
        fsdp, ddp = json.loads(Path(folder, "peaks").read_text())
    rows = [_row(f"wide_mlp, stage {stage}", stages[0], stages[stage]) for stage in (1, 2, 3)]
    return [*rows, _row("wide_mlp, PyTorch's DDP and FSDP2", ddp, fsdp)]


def recompute() -> list[list[str]]:
    workload = partial(Workload, RESNET50, 0, STEPS)
    # The weights, their gradients and SGD's momentum are no activations.
    fixed = 3 * sum(parameter.nbytes for parameter in workload().model().parameters()) / 1e6
    ours_mb = [ours(RESNET50, "--recompute.enable", enable) for enable in ("false", "true")]
    theirs_mb = [theirs(workload(), prepare) for prepare in (lambda model: model, _checkpointed)]
    return [
        _row(name, *(peak - fixed for peak in peaks))
        for name, peaks in (
            ("resnet50's activations, recompute", ours_mb),
            ("resnet50's activations, PyTorch's checkpoint", theirs_mb),
        )
    ]


def main() -> None:
    argparse.ArgumentParser(prog="benchmarks/memory", description=__doc__).parse_args()
    try:
        rows = [*sharding(), *recompute()]
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    print(markdown([["", "MB without", "MB with", "Share"], *rows]))


if __name__ == "__main__":
    main()
