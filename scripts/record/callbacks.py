"""Records what Composer's monitors log and PyTorch counts, for the tests in tests/callbacks.

Usage: scripts/peers scripts/record/callbacks.py
"""

import json
from pathlib import Path
from typing import Any

import torch
from composer import Trainer
from composer.callbacks import ActivationMonitor, OptimizerMonitor
from composer.loggers import InMemoryLogger
from composer.models import ComposerClassifier
from composer.optim import DecoupledAdamW
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode

from peers import models

OUTPUT = Path(__file__).resolve().parents[2] / "tests/callbacks/recorded.json"


def wave(*shape: int) -> torch.Tensor:
    """The same numbers as in the C++ test."""
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float).square().sin().view(shape)


def monitored_run() -> dict[str, float]:
    """The first value of each key."""
    network = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Sequential(nn.Linear(8, 3)))
    for parameter in network.parameters():
        parameter.data = wave(*parameter.shape)
    inputs = wave(12, 3)
    history = InMemoryLogger()
    Trainer(
        model=ComposerClassifier(network, num_classes=3),
        train_dataloader=DataLoader(TensorDataset(inputs, inputs.argmax(1)), batch_size=4),
        optimizers=DecoupledAdamW(network.parameters(), lr=0.05, weight_decay=0),
        max_duration="2ba",
        callbacks=[ActivationMonitor(), OptimizerMonitor(batch_log_interval=2)],
        loggers=[history],
        progress_bar=False,
        device="cpu",
    ).fit()
    # Composer takes an output's rows for several outputs, so only inputs can be compared.
    return {
        key.replace("module.", ""): points[0][1]
        for key, points in sorted(history.data.items())
        if key.startswith("l2_norm/") or ("module." in key and key.endswith("_input.0"))
    }


def flops(network: nn.Module, *shape: int) -> int:
    with FlopCounterMode(display=False) as counter:
        network.to("meta")(torch.empty(shape, device="meta")).sum().backward()
    return int(counter.get_total_flops())


if __name__ == "__main__":
    odd_convolutions = nn.Sequential(
        nn.Conv1d(2, 6, 3, stride=2, padding=2, dilation=2),
        nn.ConvTranspose1d(6, 4, 5, stride=3),
        nn.Flatten(),
    )
    recorded: dict[str, Any] = {
        "logged": monitored_run(),
        "flops": {
            "mlp": flops(models.mlp(784, [256, 128], 10), 64, 1, 28, 28),
            "mnist": flops(models.mnist_classifier(10), 4, 1, 28, 28),
            "resnet20": flops(models.resnet_cifar(20, 10), 4, 3, 32, 32),
            "odd_convolutions": flops(odd_convolutions, 4, 2, 11),
        },
    }
    OUTPUT.write_text(json.dumps(recorded, indent=1) + "\n")
