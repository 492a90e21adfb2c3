"""Records the names and shapes of the PyTorch twins' tensors for tests/models.

Usage: scripts/peers scripts/record/models.py
"""

import json
from pathlib import Path
from typing import Any

import torch

from peers import models

OUTPUT = Path(__file__).resolve().parents[2] / "tests/models/twins.jsonl"
CASES: list[tuple[dict[str, Any], list[int], int]] = [
    ({"mlp": {"hidden_sizes": [256, 128]}}, [1, 28, 28], 10),
    ({"mnist_classifier": {}}, [1, 28, 28], 10),
    *(({"resnet_cifar": {"model_name": f"resnet_{n}"}}, [3, 32, 32], 10) for n in (9, 20, 56)),
    *(
        ({"resnet": {"model_name": f"resnet{n}"}}, [3, 224, 224], 1000)
        for n in (18, 34, 50, 101, 152)
    ),
    ({"resnet": {"model_name": "resnet50", "groups": 32, "width_per_group": 4}}, [3, 64, 64], 7),
]


def fnv1a(text: str) -> int:
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 % 2**32
    return value


def record(choice: dict[str, Any], shape: list[int], classes: int) -> dict[str, Any]:
    with torch.device("meta"):
        model = models.build(choice, shape, classes)
    tensors = sorted(model.state_dict().items())
    return {
        "model": choice,
        "input": shape,
        "classes": classes,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "tensors": len(tensors),
        # In full, the lists would take 100 kB.
        "listing_hash": fnv1a("".join(f"{name} {list(value.shape)}\n" for name, value in tensors)),
    }


if __name__ == "__main__":
    OUTPUT.write_text("".join(f"{json.dumps(record(*case))}\n" for case in CASES))
