"""Records what small networks compute after Composer's surgery, for tests/algorithms.

Usage: scripts/peers scripts/record/surgery.py
"""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from unittest.mock import patch

import composer.functional as cf
import torch
from composer.algorithms.gyro_dropout import apply_gyro_dropout
from composer.algorithms.low_precision_groupnorm import apply_low_precision_groupnorm
from composer.core import Precision
from safetensors.torch import save_file
from torch import nn
from torchvision.models.resnet import Bottleneck

OUTPUT = Path(__file__).resolve().parents[2] / "tests/algorithms/surgery.safetensors"
Surgery = Callable[[nn.Module], object]
Tensors = dict[str, torch.Tensor]


def convnet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU()),
        *(nn.MaxPool2d(3, 2, 1), nn.Conv2d(4, 6, 3, 2, 1), nn.GroupNorm(2, 6), nn.ReLU()),
        *(nn.Conv2d(6, 4, 1), nn.Flatten(), nn.Linear(16, 5)),
    )


def oblong() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 4, (3, 2), stride=(1, 2), padding=(2, 0), dilation=(2, 1)),
        nn.MaxPool2d((3, 2), stride=(3, 1)),
    )


def reflecting() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 2, 3, 2, 1, padding_mode="reflect"), nn.Flatten(2), nn.Conv1d(2, 2, 4, 4)
    )


def bottlenecks() -> nn.Module:
    shortcut = nn.Sequential(nn.Conv2d(4, 8, 1, 2, bias=False), nn.BatchNorm2d(8))
    blocks = (Bottleneck(4, 1), Bottleneck(4, 1), Bottleneck(4, 2, 2, shortcut))
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), *blocks, nn.AvgPool2d(4))


def wave(shape: torch.Size, phase: int) -> torch.Tensor:
    steps = torch.arange(shape.numel(), dtype=torch.float64)
    return (steps.square() * 0.37 + phase).sin().float().view(shape)


def record(network: nn.Module, seed: int = 0) -> Tensors:
    """The outputs, each parameter's gradient (empty if it has none) and each buffer afterwards."""
    for name, parameter in network.named_parameters():
        parameter.detach().copy_(wave(parameter.shape, len(name)))
    images = wave(torch.Size([10, 3, 8, 8]), 0)
    torch.manual_seed(seed)
    output = network(images).float()
    (output * wave(output.shape, 1)).sum().backward()
    found = {"train": output.detach(), "eval": network.eval()(images).detach().float()}
    for name, parameter in network.named_parameters():
        found[name] = torch.empty(0) if parameter.grad is None else parameter.grad
    return found | dict(network.named_buffers())


def after(network: nn.Module, *surgeries: Surgery) -> nn.Module:
    for surgery in surgeries:
        surgery(network)
    return network


def blur(network: nn.Module) -> None:
    cf.apply_blurpool(network, min_channels=3)


def blur_last(network: nn.Module) -> None:
    cf.apply_blurpool(network, min_channels=3, blur_first=False)


def excite(network: nn.Module) -> None:
    cf.apply_squeeze_excite(network, latent_channels=0.5, min_channels=4)


def factorize(network: nn.Module) -> None:
    cf.apply_factorization(network, True, True, 3, 0.75, 5, 2)


def standardize(network: nn.Module) -> None:
    cf.apply_weight_standardization(network, n_last_layers_ignore=1)


def ghost(network: nn.Module) -> None:
    cf.apply_ghost_batchnorm(network, 4)


def stochastic(method: str, distribution: str) -> nn.Module:
    network = bottlenecks()
    cf.apply_stochastic_depth(network, "ResNetBottleneck", method, 0.6, distribution)
    return network


def low_precision() -> Tensors:
    network = nn.Sequential(nn.GroupNorm(1, 3), nn.AvgPool2d(4))
    apply_low_precision_groupnorm(network, Precision.AMP_BF16)
    # Composer asks only whether CUDA's autocast is on.
    with torch.autocast("cpu"), patch("torch.is_autocast_enabled", return_value=True):
        return record(network)


def mix(bits: int) -> int:
    bits = (bits + 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def draw(*path: int | str) -> int:
    """RandomKey(0).with(path[0]).with(path[1])...bits() of composer/base/random.h."""
    bits = mix(0)
    for part in path:
        for position in [-1 - len(part), *part.encode()] if isinstance(part, str) else [part]:
            bits = mix(bits ^ mix(~position % 2**64))
    return bits


def gyro() -> Tensors:
    """Composer's layer over a run of 18 steps, with its two sources of chance giving our draws."""
    rounds = count()

    def masks(sigma: int, features: int) -> torch.Tensor:
        bits = [[draw(0, "masks", m, i) >> 11 for i in range(features)] for m in range(sigma)]
        return torch.tensor(bits, dtype=torch.float64) / 2**53

    def picks(sigma: int, tau: int) -> list[int]:
        number = next(rounds)
        return [draw(0, "picks", number, i) % sigma for i in range(tau)]

    network = nn.Sequential(nn.Dropout())
    apply_gyro_dropout(network, iters_per_epoch=6, max_epoch=3, p=0.25, sigma=8, tau=2)
    with patch("torch.rand", masks), patch("numpy.random.choice", picks):
        return {"train": torch.stack([network(wave(torch.Size([4, 6]), 1)) for _ in range(18)])}


if __name__ == "__main__":
    cases = {
        "blurpool": record(after(convnet(), blur)),
        "blur_last": record(after(convnet(), blur_last)),
        "squeeze_excite": record(after(convnet(), excite)),
        "factorize": record(after(convnet(), factorize)),
        "weight_standardization": record(after(convnet(), standardize)),
        "ghost_batchnorm": record(after(convnet(), ghost)),
        "stack": record(after(convnet(), blur, excite, factorize, standardize, ghost)),
        "oblong": record(after(oblong(), blur_last, factorize)),
        "reflecting": record(after(reflecting(), cf.apply_weight_standardization)),
        "block": record(stochastic("block", "linear"), seed=1),
        "sample": record(stochastic("sample", "uniform")),
        "low_precision": low_precision(),
        "gyro": gyro(),
    }
    save_file({f"{c}/{name}": t for c in cases for name, t in cases[c].items()}, OUTPUT)
