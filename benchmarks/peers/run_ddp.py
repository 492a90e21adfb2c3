"""PyTorch's DistributedDataParallel on Gloo: the tutorial's loop, and its tuned form."""

import os
import tempfile
import traceback
from pathlib import Path

from torch import distributed, nn

from peers.contenders import RANKS
from peers.run_pytorch import loop
from peers.workload import Workload


def ddp(workload: Workload, tuned: bool = False) -> None:
    """This process is rank 0, whose steps are timed. Each rank loads its share of the batch."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    workload.batch_size //= RANKS
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        others = [_fork(workload, store, rank, tuned) for rank in range(1, RANKS)]
        _train(workload, store, 0, tuned)
        if any(os.waitpid(other, 0)[1] for other in others):
            raise RuntimeError("a rank has failed")


def ddp_tuned(workload: Workload) -> None:
    ddp(workload, tuned=True)


def _fork(workload: Workload, store: Path, rank: int, tuned: bool) -> int:
    if child := os.fork():
        return child
    try:
        _train(workload, store, rank, tuned)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _train(workload: Workload, store: Path, rank: int, tuned: bool) -> None:
    distributed.init_process_group("gloo", store.as_uri(), world_size=RANKS, rank=rank)
    model = workload.tuned_model() if tuned else workload.model()
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=tuned)
    loop(workload, model, workload.optimizer(model, fused=tuned or None))
    distributed.barrier()
    distributed.destroy_process_group()
