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


def bare_eval(workload: Workload) -> None:
    predict(workload, workload.model().eval())


def tuned_eval(workload: Workload) -> None:
    # Imported late, so that it adds to no other peer's memory.
    from torch.fx.experimental.optimization import fuse

    predict(workload, fuse(workload.tuned_model().eval()))


def compiled_eval(workload: Workload) -> None:
    # Freezing folds BatchNorm, and packs the weights once.
    predict(workload, torch.compile(workload.tuned_model().eval(), options={"freezing": True}))


def dataloader(workload: Workload) -> None:
    for _ in workload.loader():
        workload.step_done()


def loop(workload: Workload, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    for batch in workload.loader():
        optimizer.zero_grad()
        workload.loss(model, batch).backward()
        optimizer.step()
        workload.step_done()


def predict(workload: Workload, model: nn.Module) -> None:
    with torch.inference_mode():
        for inputs, _ in workload.loader():
            model(workload.laid_out(inputs))
            workload.step_done()
