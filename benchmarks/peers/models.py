"""PyTorch twins of the models in models/, with the same parameter names."""

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn import functional


def _named(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def mlp(inputs: int, hidden_sizes: Sequence[int], classes: int) -> nn.Module:
    layers = {"flatten": nn.Flatten()}
    for number, sizes in enumerate(pairwise([inputs, *hidden_sizes, classes]), start=1):
        layers[f"fc{number}"] = nn.Linear(*sizes)
        if number <= len(hidden_sizes):
            layers[f"activation{number}"] = nn.ReLU()
    return _named(**layers)


def mnist_classifier(classes: int) -> nn.Module:
    return _named(
        conv1=nn.Conv2d(1, 16, 3),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 32, 3),
        bn=nn.BatchNorm2d(32),
        relu2=nn.ReLU(),
        pool=nn.AdaptiveAvgPool2d(4),
        flatten=nn.Flatten(),
        fc1=nn.Linear(32 * 4 * 4, 32),
        relu3=nn.ReLU(),
        fc2=nn.Linear(32, classes),
    )


def _conv3x3(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)


class _Block(nn.Module):
    """Halves the image whenever it widens the channels."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = 1 if inputs == width else 2
        self.conv1, self.bn1 = _conv3x3(inputs, width, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _conv3x3(width, width), nn.BatchNorm2d(width)
        self.shortcut = nn.Sequential()
        if stride > 1:
            projection = nn.Conv2d(inputs, width, 1, stride, bias=False)
            self.shortcut.extend([projection, nn.BatchNorm2d(width)])

    def forward(self, images: Tensor) -> Tensor:
        hidden = functional.relu_(self.bn1(self.conv1(images)))
        return functional.relu_(self.bn2(self.conv2(hidden)).add_(self.shortcut(images)))


def _head(width: int, classes: int) -> dict[str, nn.Module]:
    return {
        "pool": nn.AdaptiveAvgPool2d(1),
        "flatten": nn.Flatten(),
        "fc": nn.Linear(width, classes),
    }


def resnet_cifar(depth: int, classes: int) -> nn.Module:
    widths = [width for width in (16, 32, 64) for _ in range((depth - 2) // 6)]
    return _named(
        conv=_conv3x3(3, 16),
        bn=nn.BatchNorm2d(16),
        relu=nn.ReLU(inplace=True),
        blocks=nn.Sequential(*map(_Block, [16, *widths], widths)),
        **_head(64, classes),
    )


def resnet_9(classes: int) -> nn.Module:
    def unit(inputs: int, width: int) -> list[nn.Module]:
        return [_conv3x3(inputs, width), nn.BatchNorm2d(width, momentum=0.9), nn.ReLU(inplace=True)]

    body = nn.Sequential(
        *unit(3, 64),
        *(*unit(64, 128), nn.MaxPool2d(2), _Block(128, 128)),
        *(*unit(128, 256), nn.MaxPool2d(2)),
        *(*unit(256, 256), nn.MaxPool2d(2), _Block(256, 256)),
    )
    return _named(body=body, **_head(256, classes))


def build(choice: Mapping[str, Any], shape: Sequence[int], classes: int) -> nn.Module:
    """The twin of a YAML file's `model`. Raises ValueError for hparams that no twin follows."""
    [(plugin, hparams)] = choice.items()
    others = dict(hparams or {})
    name = others.pop("model_name", None)
    if plugin == "mlp" and others.keys() == {"hidden_sizes"}:
        return mlp(math.prod(shape), others["hidden_sizes"], classes)
    if plugin == "mnist_classifier" and not others:
        return mnist_classifier(classes)
    if plugin == "resnet_cifar" and not others:
        depth = int(name.removeprefix("resnet_"))
        return resnet_9(classes) if depth == 9 else resnet_cifar(depth, classes)
    if plugin == "resnet":
        # Imported late, so that it adds to no other model's start-up time and memory.
        from torchvision.models import get_model

        return get_model(name, num_classes=classes, **others)
    raise ValueError(f"the model {choice} has no twin")
