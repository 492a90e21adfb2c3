"""Plain PyTorch: the tutorials' loop, its tuned forms, and the DataLoader alone."""

import torch
from torch import nn

from peers.workload import Workload


def bare(workload: Workload) -> None:
    model = workload.model()
    loop(workload, model, workload.optimizer(model))


def tuned(workload: Workload, compile_model: bool = False) -> None:
    model = workload.tuned_model()
    if compile_model:
        # Module.compile() would leave an nn.Sequential's own forward as it is.
        model = torch.compile(model)
    loop(workload, model, workload.optimizer(model, fused=True))


def compiled(workload: Workload) -> None:
    tuned(workload, compile_model=True)


def dataloader(workload: Workload) -> None:
    for _ in workload.loader():
        workload.step_done()


def loop(workload: Workload, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    for batch in workload.loader():
        optimizer.zero_grad()
        workload.loss(model, batch).backward()
        optimizer.step()
        workload.step_done()
