"""Plain PyTorch: the tutorials' loop, its tuned forms, and the DataLoader alone."""

import torch
from torch import nn

from peers.workload import Workload


def bare(workload: Workload) -> None:
    model = workload.model()
    loop(workload, model, workload.optimizer(model), channels_last=False)


def tuned(workload: Workload, compile_model: bool = False) -> None:
    model = workload.model().to(memory_format=torch.channels_last)
    convolves = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
    if compile_model:
        model.compile()
    loop(workload, model, workload.optimizer(model, fused=True), channels_last=convolves)


def compiled(workload: Workload) -> None:
    tuned(workload, compile_model=True)


def dataloader(workload: Workload) -> None:
    for _ in workload.loader():
        workload.step_done()


def loop(
    workload: Workload, model: nn.Module, optimizer: torch.optim.Optimizer, channels_last: bool
) -> None:
    criterion = nn.CrossEntropyLoss()
    for inputs, labels in workload.loader():
        optimizer.zero_grad()
        outputs = model(inputs.to(memory_format=torch.channels_last) if channels_last else inputs)
        criterion(outputs, labels).backward()
        optimizer.step()
        workload.step_done()
