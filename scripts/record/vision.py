"""Records what the twins of the vision models compute, for tests/models, and what Composer's dice
loss and mean IoU give, for tests/metrics.

The models left Composer after v0.9, so they come from that release and the packages it built on:

    scripts/peers -m pip install --no-deps --no-build-isolation --target FOLDER mosaicml==0.9.0 \\
        vit-pytorch==0.27.0 einops mmsegmentation==0.22.0 mmcv==1.4.4 addict
    scripts/peers scripts/record/vision.py FOLDER
"""

import importlib
import itertools
import json
import math
import sys
import types
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
from composer.loss import DiceLoss
from composer.metrics import MIoU

TESTS = Path(__file__).resolve().parents[2] / "tests"
CLASSES = 5
DICE_OPTIONS = ("sigmoid", "squared_pred", "jaccard", "batch", "ignore_absent_classes")
BACKBONE = ["backbone.conv1.weight", "backbone.layer4.1.conv2.weight"]
# The model, its hparams, the batch's shape and the parameters whose gradients are kept. DeepLab's
# images are wide enough for the taps of its largest dilation to meet.
Case = tuple[str, dict[str, Any], list[int], list[str]]
CASES: list[Case] = [
    (
        "efficientnetb0",
        {"drop_connect_rate": 0.5},
        [4, 3, 64, 48],
        ["conv_stem.weight", "blocks.4.se.conv_reduce.bias", "blocks.12.conv_depthwise.weight"],
    ),
    (
        "vit_small_patch16",
        {"image_size": 32, "dropout": 0.1, "embedding_dropout": 0.2},
        [2, 3, 32, 32],
        ["pos_embedding", "to_patch_embedding.1.weight", "transformer.layers.5.0.fn.to_qkv.weight"],
    ),
    (
        "deeplabv3",
        {"backbone_arch": "resnet50", "cross_entropy_weight": 0.5, "dice_weight": 2},
        [3, 3, 10, 300],
        [*BACKBONE, "classifier.aspp_modules.3.depthwise_conv.conv.weight"],
    ),
    (
        "deeplabv3",
        {"backbone_arch": "resnet50", "use_plus": False, "ignore_index": 2},
        [3, 3, 5, 300],
        [*BACKBONE, "classifier.image_pool.1.conv.weight"],
    ),
]


def add_package(name: str, folder: Path) -> types.ModuleType:
    """Makes the folder's modules importable, without running its __init__.py."""
    package = sys.modules[name] = types.ModuleType(name)
    package.__path__ = [str(folder)]
    return package


def import_twins(folder: Path) -> dict[str, Any]:
    sys.path.append(str(folder))
    # mmcv and mmsegmentation import these for work that the heads do not do.
    for name in ("cv2", "yapf.yapflib.yapf_api", "pkg_resources", "mmcv.ops", "mmseg.core"):
        sys.modules[name] = MagicMock()
    models = add_package("mmseg.models", folder / "mmseg/models")
    add_package("mmseg.models.decode_heads", folder / "mmseg/models/decode_heads")
    importlib.import_module("mmseg.models.losses")
    vars(models).update(vars(importlib.import_module("mmseg.models.decode_heads.sep_aspp_head")))

    twins = {}
    for name in ("deeplabv3", "efficientnetb0", "vit_small_patch16"):
        add_package(f"composer.models.{name}", folder / "composer/models" / name)
        source = vars(importlib.import_module(f"composer.models.{name}.model"))
        # Today's classifier must be told what that release's did not need.
        source["ComposerClassifier"] = partial(source["ComposerClassifier"], num_classes=CLASSES)
        twins[name] = source.get(f"composer_{name}") or source[name]
    return twins


def noise(shape: Sequence[int], salt: int) -> torch.Tensor:
    """Spread evenly over [-1, 1), and the same as the tests' `noise`."""
    index = torch.arange(math.prod(shape))
    return ((index * (index + 2 * salt + 1) * 31 + salt * 7919) % 65521 / 32760.5 - 1).view(shape)


def fill(network: torch.nn.Module) -> None:
    for salt, (name, tensor) in enumerate(sorted(network.state_dict().items()), start=1):
        if not tensor.is_floating_point():
            continue
        values = noise(tensor.shape, salt)
        if tensor.dim() > 1:
            tensor.copy_(values * math.sqrt(3 / tensor[0].numel()))
        else:
            tensor.copy_(values / 5 + name.endswith(("weight", "running_var")))


def labels_of(shape: list[int], classes: int) -> torch.Tensor:
    return ((noise(shape, 1) + 1) * classes / 2).long()


def sample(tensor: torch.Tensor) -> list[float]:
    """The norm, and 16 values from all over."""
    values = tensor.detach().flatten().double()
    picked = values[torch.arange(16) * 7919 % values.numel()]
    return [float(f"{value:.7g}") for value in (values.norm(), *picked)]


def record_model(twins: dict[str, Any], case: Case) -> dict[str, Any]:
    name, hparams, shape, watched = case
    model = twins[name](num_classes=CLASSES, **hparams)
    fill(model.module)
    label_shape = [shape[0], *shape[2:]] if name == "deeplabv3" else shape[:1]
    batch = (noise(shape, 0), labels_of(label_shape, CLASSES))

    logits = model.eval()(batch)
    terms = model.loss(logits, batch)
    loss = torch.stack([*terms.values()]).sum() if isinstance(terms, dict) else terms
    loss.backward()
    torch.manual_seed(0)
    training_logits = model.train()(batch)
    tensors = sorted(model.module.state_dict().items())
    listing = "".join(f"{key} {list(value.shape)}\n" for key, value in tensors)
    return {
        "model": {name: hparams},
        "input": shape,
        "labels": label_shape,
        "listing_crc": zlib.crc32(listing.encode()),
        "logits": sample(logits),
        "loss": loss.item(),
        "gradients": {key: sample(model.module.get_parameter(key).grad) for key in watched},
        "training_logits": sample(training_logits),
    }


def record_segmentation() -> dict[str, Any]:
    """Class 3 is never true, class 4 is never predicted either, and some labels are -1."""
    logits = noise([3, CLASSES, 4, 6], 5) * 3
    logits[:, 4] -= 7
    labels = labels_of([3, 4, 6], 4) - 1
    logits.requires_grad_()
    dice = []
    for flags in itertools.product((False, True), repeat=len(DICE_OPTIONS)):
        options = dict(zip(DICE_OPTIONS, flags, strict=True))
        loss = DiceLoss(softmax=not options["sigmoid"], **options)(logits, labels)
        [gradient] = torch.autograd.grad(loss, logits)
        dice.append([list(flags), round(loss.item(), 7), round(gradient.norm().item(), 8)])
    return {
        "logits": logits.flatten().tolist(),
        "labels": labels.flatten().tolist(),
        "dice": dice,
        "miou": MIoU(CLASSES)(logits, labels).item(),
    }


if __name__ == "__main__":
    found = import_twins(Path(sys.argv[1]))
    lines = [f"{json.dumps(record_model(found, case))}\n" for case in CASES]
    (TESTS / "models/vision.jsonl").write_text("".join(lines))
    (TESTS / "metrics/segmentation.json").write_text(f"{json.dumps(record_segmentation())}\n")
