"""Records the weights that Composer trains with EMA, SWA, SAM and layer freezing.

Usage: scripts/peers scripts/record/weight_algorithms.py
"""

import json
from pathlib import Path
from typing import Any

import torch
from composer import Trainer
from composer.algorithms import EMA, SAM, SWA, LayerFreezing
from composer.models import ComposerClassifier
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

OUTPUT = Path(__file__).resolve().parents[2] / "tests/algorithms/recorded/weight_algorithms.jsonl"

ALGORITHMS = {"ema": EMA, "swa": SWA, "sam": SAM, "layer_freezing": LayerFreezing}
CASES: list[tuple[str, dict[str, Any]]] = [
    ("ema", {"half_life": "3ba"}),
    ("ema", {"half_life": "4ba", "update_interval": "2ba", "ema_start": "5ba"}),
    ("ema", {"half_life": "2ep"}),
    ("swa", {"swa_start": "1ep", "swa_end": "3ep"}),
    ("swa", {"swa_start": "1ep", "swa_end": "3ep", "update_interval": "2ep"}),
    ("sam", {}),
    ("sam", {"rho": 0.5, "interval": 3}),
    ("layer_freezing", {"freeze_start": 0.0}),
    ("layer_freezing", {"freeze_start": 0.2, "freeze_level": 0.7}),
]


def wave(*shape: int) -> torch.Tensor:
    """The same numbers as in the C++ test."""
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float).square().sin().view(shape)


def trained_weights(name: str, options: dict[str, Any]) -> list[float]:
    network = nn.Sequential(*(m for _ in range(4) for m in (nn.Linear(3, 3), nn.Tanh())))
    for parameter in network.parameters():
        parameter.data = wave(*parameter.shape)
    inputs = wave(12, 3)
    algorithm = ALGORITHMS[name](**options)
    model = ComposerClassifier(network, num_classes=3)
    Trainer(
        model=model,
        train_dataloader=DataLoader(TensorDataset(inputs, inputs.argmax(1)), batch_size=4),
        optimizers=torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9),
        max_duration="5ep",
        algorithms=[algorithm],
        progress_bar=False,
        device="cpu",
    ).fit()
    if name == "ema":
        algorithm.get_ema_model(model)
    tensors = [tensor.flatten() for _, tensor in sorted(network.state_dict().items())]
    return [round(value, 7) for value in torch.cat(tensors).tolist()]


if __name__ == "__main__":
    OUTPUT.parent.mkdir(exist_ok=True)
    cases = [{"algorithm": {n: o}, "weights": trained_weights(n, o)} for n, o in CASES]
    OUTPUT.write_text("".join(json.dumps(case) + "\n" for case in cases))
