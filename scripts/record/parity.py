"""Records how PyTorch trains, for tests/parity. Usage: scripts/peers scripts/record/parity.py

Each case starts from weights given by a formula and trains on a few real images, in float64. What
is kept is the losses and a short sketch of how each tensor changed. The case is then run in float32
too: how far that strays is the measure of what rounding can do, and sets the test's tolerance.
"""

import gzip
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch_optimizer
from composer.optim import DecoupledAdamW, DecoupledSGDW
from safetensors.torch import save_file
from torch import Tensor, nn

from peers import models

OUTPUT = Path(__file__).resolve().parents[2] / "tests/parity"
CREDIT = (
    "The first test images of Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf. "
    "Copyright 2017 Zalando SE, MIT License."
)
IMAGES, BATCH_SIZE, CLASSES, BUCKETS = 64, 16, 10, 8


class MuonWithAdamW(torch.optim.Optimizer):
    """PyTorch's Muon on each kernel's matrix of rows, in full precision, and AdamW on vectors."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        weights = self.param_groups[0]["params"]
        self._matrices = [(w, w.detach().flatten(1)) for w in weights if w.dim() > 1]
        vectors = [w for w in weights if w.dim() == 1]
        self._parts = [
            torch.optim.Muon([matrix for _, matrix in self._matrices]),
            torch.optim.AdamW(vectors, betas=(0.9, 0.95), weight_decay=0.1),
        ]

    def step(self) -> None:
        for weight, matrix in self._matrices:
            matrix.grad = weight.grad.flatten(1)
        for part in self._parts:
            part.param_groups[0]["lr"] = self.param_groups[0]["lr"]
            with mock.patch.object(Tensor, "bfloat16", Tensor.clone):
                part.step()


OPTIMIZERS = {
    "muon": MuonWithAdamW,
    "sgd": torch.optim.SGD,
    "decoupled_sgdw": DecoupledSGDW,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "decoupled_adamw": DecoupledAdamW,
    "radam": torch_optimizer.RAdam,
    "rmsprop": torch.optim.RMSprop,
}


def conv(channels: int, **others: object) -> dict[str, Any]:
    return {"conv2d": {"out_channels": channels, "kernel_size": 3, "bias": False, **others}}


class Residual(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class ResidualThenReLU(Residual):
    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs).relu()


SMALL_NETWORK = [
    *(conv(8), "batch_norm", "relu", {"max_pool2d": {"kernel_size": 2}}),
    {"residual": {"layers": [conv(8, padding=1), "batch_norm"], "relu": True}},
    *("flatten", "linear"),
]
OTHER_LAYERS = [
    *(conv(6, stride=2, padding=2, dilation=2, bias=True), "gelu"),
    {"max_pool2d": {"kernel_size": 3, "stride": 1, "padding": 1}},
    {"residual": {"layers": [conv(6, padding=1, groups=2), "tanh"]}},
    {"avg_pool2d": {"kernel_size": 3, "stride": 2, "padding": 1}},
    {"layer_norm": {"normalized_shape": [7, 7], "eps": 0.01}},
    *({"adaptive_avg_pool2d": {"output_size": [3, 2]}}, "flatten"),
    {"linear": {"out_features": 12, "bias": False}},
    *({"batch_norm": {"eps": 0.01, "momentum": 0.3}}, "sigmoid", "layer_norm", "linear"),
]


def small_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        ResidualThenReLU(nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)),
        *(nn.Flatten(), nn.Linear(8 * 13 * 13, CLASSES)),
    )


def other_layers() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 3, stride=2, padding=2, dilation=2), nn.GELU()),
        nn.MaxPool2d(3, stride=1, padding=1),
        Residual(nn.Conv2d(6, 6, 3, padding=1, groups=2, bias=False), nn.Tanh()),
        nn.AvgPool2d(3, stride=2, padding=1),
        nn.LayerNorm([7, 7], eps=0.01),
        *(nn.AdaptiveAvgPool2d((3, 2)), nn.Flatten()),
        nn.Linear(6 * 3 * 2, 12, bias=False),
        nn.BatchNorm1d(12, eps=0.01, momentum=0.3),
        *(nn.Sigmoid(), nn.LayerNorm(12), nn.Linear(12, CLASSES)),
    )


@dataclass(frozen=True)
class Case:
    name: str
    model: dict[str, Any]
    optimizer: dict[str, Any]
    steps: int = 20
    channels: int = 1

    def twin(self) -> nn.Module:
        if sequential := self.model.get("sequential"):
            return small_network() if sequential["layers"] == SMALL_NETWORK else other_layers()
        return models.build(self.model, [self.channels, 28, 28], CLASSES)


def optimizer_case(name: str, **hparams: object) -> Case:
    """Its name is the optimizer's, and then what sets it apart."""
    model = {"sequential": {"layers": SMALL_NETWORK}}
    return Case(f"optimizer {name}", model, {name.split()[0]: hparams})


def model_case(name: str, model: dict[str, Any], **others: int) -> Case:
    return Case(f"model {name}", model, {"sgd": {"lr": 0.01, "momentum": 0.9}}, **others)


def resnet_case(plugin: str, name: str) -> Case:
    return model_case(name, {plugin: {"model_name": name}}, steps=1, channels=3)


CASES = [
    optimizer_case("sgd", lr=0.01),
    optimizer_case("sgd dampened", lr=0.005, momentum=0.9, dampening=0.2, weight_decay=0.05),
    optimizer_case("sgd nesterov", lr=0.005, momentum=0.9, nesterov=True),
    optimizer_case("decoupled_sgdw", lr=0.005, momentum=0.875, weight_decay=5e-4),
    optimizer_case("adam", weight_decay=0.05),
    optimizer_case("adam amsgrad", betas=[0.8, 0.9], amsgrad=True),
    optimizer_case("adamw", weight_decay=0.3),
    optimizer_case("decoupled_adamw", weight_decay=5e-4),
    optimizer_case("muon", lr=0.002),
    optimizer_case("radam", lr=0.005, weight_decay=0.1),
    optimizer_case("rmsprop", lr=2e-4),
    optimizer_case("rmsprop centered", lr=1e-4, momentum=0.5, weight_decay=0.05, centered=True),
    model_case("sequential", {"sequential": {"layers": OTHER_LAYERS}}),
    model_case("mlp", {"mlp": {"hidden_sizes": [32, 16]}}),
    model_case("mnist_classifier", {"mnist_classifier": {}}),
    resnet_case("resnet_cifar", "resnet_9"),
    resnet_case("resnet_cifar", "resnet_20"),
    resnet_case("resnet", "resnet18"),
    resnet_case("resnet", "resnet50"),
]


def read_fashion_mnist() -> tuple[Tensor, Tensor]:
    """From where scripts/fashion-mnist leaves it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.exists():
        folder = cache / "composer/datasets/fashion_mnist"

    def read(name: str, header_bytes: int) -> Tensor:
        contents = bytearray(gzip.decompress((folder / name).read_bytes()))
        return torch.frombuffer(contents, dtype=torch.uint8, offset=header_bytes)

    images = read("t10k-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28)
    return images[:IMAGES], read("t10k-labels-idx1-ubyte.gz", 8)[:IMAGES].long()


# tests/parity/parity_test.cpp mirrors these three functions.


def noise(count: int, seed: int) -> Tensor:
    """Values in [-1, 1), from integer arithmetic that is the same everywhere."""
    prime = 16_777_213
    x = (torch.arange(count) + 7_919 * (seed + 1)) % prime
    for _ in range(2):
        x = (x * x + 12_345) % prime
    return x.double() * 2 / prime - 1


def first_value(name: str, like: Tensor, seed: int) -> Tensor:
    values = noise(like.numel(), seed).view(like.shape)
    if like.dim() > 1:
        return (values * (3 * like.size(0) / like.numel()) ** 0.5).float()
    return (values / 8 + (0.5 if name.endswith("weight") else 0)).float()


def sketch(change: Tensor) -> Tensor:
    """Sums with random signs. Two sketches are about as far apart as the tensors themselves."""
    signed = change.flatten() * noise(change.numel(), 0).sign()
    return nn.functional.pad(signed, (0, -signed.numel() % BUCKETS)).view(-1, BUCKETS).sum(0)


@dataclass(frozen=True)
class Outcome:
    losses: Tensor
    # One row for each tensor, in the order of their names.
    sketches: Tensor
    # What an error in each tensor is measured against.
    scales: Tensor


def train(case: Case, images: Tensor, labels: Tensor, dtype: torch.dtype) -> Outcome:
    model = case.twin().to(dtype)
    for seed, (name, parameter) in enumerate(sorted(model.named_parameters())):
        parameter.detach().copy_(first_value(name, parameter, seed))
    before = {name: value.double().clone() for name, value in sorted(model.state_dict().items())}

    [(name, hparams)] = case.optimizer.items()
    optimizer = OPTIMIZERS[name](model.parameters(), **hparams)
    # A falling rate tells the kinds of weight decay apart.
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / case.steps)
    inputs = (images.float() / 256).repeat(1, case.channels, 1, 1).to(dtype)
    batches = list(zip(inputs.split(BATCH_SIZE), labels.split(BATCH_SIZE), strict=True))
    losses = []
    for step in range(case.steps):
        batch, targets = batches[step % len(batches)]
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(batch), targets)
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.detach().double())

    after = model.state_dict()
    changes = {name: after[name].double() - value for name, value in before.items()}
    # A tensor that hardly moves, such as a bias before a norm, is only as exact as it is stored.
    scales = [changes[name].norm() + 1e-3 * value.norm() for name, value in before.items()]
    sketches = [sketch(change) for change in changes.values()]
    return Outcome(torch.stack(losses), torch.stack(sketches), torch.stack(scales))


def main() -> None:
    images, labels = read_fashion_mnist()
    tensors = {"images": images, "labels": labels}
    lines = []
    for case in CASES:
        exact = train(case, images, labels, torch.float64)
        rounded = train(case, images, labels, torch.float32)
        tensors |= {f"{case.name}/{key}": value.float() for key, value in asdict(exact).items()}
        errors = {
            "loss": (rounded.losses / exact.losses - 1).abs().max(),
            "tensor": ((rounded.sketches - exact.sketches).norm(dim=1) / exact.scales).max(),
        }
        float32_error = {key: float(f"{error:.2g}") for key, error in errors.items()}
        lines.append(json.dumps({**asdict(case), "float32_error": float32_error}))
        print(case.name, float32_error)
    (OUTPUT / "cases.jsonl").write_text("".join(f"{line}\n" for line in lines))
    save_file(tensors, OUTPUT / "recorded.safetensors", metadata={"images": CREDIT})


if __name__ == "__main__":
    main()
