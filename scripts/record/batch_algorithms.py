"""Records what Composer's batch algorithms and Pillow give, for the tests in tests/algorithms.

Composer's sources of randomness are replaced by a twin of our RandomStream, so that a test which
starts from the same seed checks both what is drawn and what is done with it.

Usage: scripts/peers scripts/record/batch_algorithms.py
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import composer.functional as cf
import numpy as np
import torch
from composer.algorithms import ProgressiveResizing
from composer.algorithms.utils import augmentation_sets
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import save_file
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

OUTPUT = Path(__file__).resolve().parents[2] / "tests/algorithms/recorded_batches.safetensors"
MASK = 2**64 - 1
SEEDS = 20
IMAGE_SEEDS = 60

Recorded = Iterator[tuple[str, torch.Tensor]]


def mix(x: int) -> int:
    x = (x + 0x9E3779B97F4A7C15) & MASK
    x = ((x ^ (x >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    x = ((x ^ (x >> 27)) * 0x94D049BB133111EB) & MASK
    return x ^ (x >> 31)


class Stream:
    """RandomStream(RandomKey(seed)), behind the signatures of NumPy and PyTorch."""

    def __init__(self, seed: int) -> None:
        self.key = mix(seed)
        self.position = 0

    def bits(self) -> int:
        self.position += 1
        return mix(self.key ^ mix(~(self.position - 1) & MASK))

    def uniform(self, low: float = 0, high: float = 1) -> float:
        return low + (high - low) * ((self.bits() >> 11) / 2**53)

    def randint(self, low: int, high: int | None = None) -> int:
        return self.bits() % low if high is None else low + self.bits() % (high - low)

    def crop_offset(self, room: int, size: tuple[int]) -> torch.Tensor:
        """Composer never draws the last offset, and we do."""
        return torch.full(size, self.randint(room + 1))

    def randperm(self, size: int) -> torch.Tensor:
        order = list(range(size))
        for i in range(1, size):
            j = self.randint(i + 1)
            order[i], order[j] = order[j], order[i]
        return torch.tensor(order)

    def gamma(self, alpha: float) -> float:
        d = alpha + 2 / 3
        while True:
            x = math.sqrt(-2 * math.log(1 - self.uniform())) * math.cos(math.tau * self.uniform())
            v = (1 + x / math.sqrt(9 * d)) ** 3
            if v > 0 and math.log(1 - self.uniform()) < x * x / 2 + d * (1 - v + math.log(v)):
                return d * v * math.pow(1 - self.uniform(), 1 / alpha)

    def dirichlet(self, alphas: Sequence[float]) -> NDArray[np.float64]:
        draws = np.array([self.gamma(alpha) for alpha in alphas])
        return np.asarray(draws / draws.sum())

    def beta(self, a: float, b: float) -> float:
        return float(self.dirichlet([a, b])[0])

    def choice(
        self, among: Sequence[object] | int, size: int = 1, p: Sequence[float] = (), **_: bool
    ) -> object:
        """One of a list, or `size` weighted indices without replacement."""
        if not isinstance(among, int):
            return among[self.randint(len(among))]
        return np.argsort([-math.log(1 - self.uniform()) / weight for weight in p])[:size]


@contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    stream = Stream(seed)
    names = ("uniform", "randint", "dirichlet", "beta", "choice")
    with (
        patch.multiple(np.random, random=stream.uniform, **{n: getattr(stream, n) for n in names}),
        patch.multiple(torch, randperm=stream.randperm, randint=stream.crop_offset),
    ):
        yield


def each_seed(count: int) -> Iterator[int]:
    for seed in range(count):
        with drawing_from(seed):
            yield seed


def digest(tensor: torch.Tensor) -> torch.Tensor:
    """As in the C++ tests: the last two sizes, and a sum that notices any changed whole number."""
    weights = torch.arange(1, tensor.numel() + 1)
    return torch.tensor([*tensor.shape[-2:], (tensor.flatten().long() * weights).sum()])


def counting(*shape: int) -> torch.Tensor:
    return torch.arange(1, math.prod(shape) + 1, dtype=torch.float).view(shape)


def mixing() -> Recorded:
    inputs, images, labels = counting(5, 3), counting(5, 2, 11, 14), torch.arange(5)
    runs = [cf.mixup_batch(inputs, labels, alpha=0.4) for _ in each_seed(SEEDS)]
    yield "mixup/inputs", torch.stack([run[0] for run in runs])
    yield "mixup/partners", torch.stack([run[1] for run in runs])
    yield "mixup/share", torch.tensor([run[2] for run in runs], dtype=torch.double)
    for uniform in (False, True):
        runs = [cf.cutmix_batch(images, labels, uniform_sampling=uniform) for _ in each_seed(SEEDS)]
        yield f"cutmix/{uniform:d}/images", torch.stack([digest(run[0]) for run in runs])
        yield f"cutmix/{uniform:d}/partners", torch.stack([run[1] for run in runs])
        yield f"cutmix/{uniform:d}/kept", torch.tensor([run[2] for run in runs], dtype=torch.double)


def cutting() -> Recorded:
    images, masks = counting(5, 2, 11, 14), counting(5, 11, 14).long()

    def digests(run: Callable[[], torch.Tensor]) -> torch.Tensor:
        return torch.stack([digest(run()) for _ in each_seed(SEEDS)])

    yield "cutout/0", digests(lambda: cf.cutout_batch(images, 2, 0.5, uniform_sampling=False))
    yield "cutout/1", digests(lambda: cf.cutout_batch(images, 2, 0.5, uniform_sampling=True))
    yield "colout/images", digests(lambda: cf.colout_batch((images, masks), 0.2, 0.4)[0])
    yield "colout/masks", digests(lambda: cf.colout_batch((images, masks), 0.2, 0.4)[1])
    yield "crop", digests(lambda: cf.resize_batch(images, masks, 0.6, "crop")[0])
    resized = [cf.resize_batch(images, masks, s / 20, resize_targets=True) for s in range(2, 20)]
    yield "resize/images", torch.stack([digest(pair[0]) for pair in resized])
    yield "resize/masks", torch.stack([digest(pair[1]) for pair in resized])


def resizing_schedule() -> Recorded:
    """What is logged in each of 20 batches."""
    rows: list[list[float]] = []
    logger = SimpleNamespace(log_metrics=lambda metrics: rows.append(list(metrics.values())))
    algorithm = ProgressiveResizing(initial_scale=0.3, delay_fraction=0.2, finetune_fraction=0.25)
    for batch in range(20):
        state = SimpleNamespace(
            batch_get_item=lambda **_: torch.zeros(1, 1, 24, 32),
            batch_set_item=lambda *_: None,
            get_elapsed_duration=lambda batch=batch: SimpleNamespace(value=batch / 20),
        )
        algorithm.apply(None, state, logger)
    yield "schedule", torch.tensor(rows, dtype=torch.double)


def selecting() -> Recorded:
    images = counting(16, 3, 4, 6).double().square().sin().float()
    labels = torch.arange(16) % 3
    for name, keep, scale in (("whole", 0.5, 1), ("scaled", 0.3, 0.5)):
        kept = [
            cf.select_using_loss(
                images,
                labels,
                lambda x: x[:, :, 0, 0],
                torch.nn.functional.cross_entropy,
                keep,
                scale,
            )[0][:, 0, 0, 0]
            for _ in each_seed(SEEDS)
        ]
        yield f"selective/{name}", torch.stack(kept)
    chosen = [cf.should_selective_backprop(i / 20, i, 0.25, 0.8, 3) for i in range(20)]
    yield "selective/when", torch.tensor(chosen)


def pillow_results(image: Image.Image) -> list[Image.Image]:
    """In the order of ImageOp::Kind."""

    def warp(*matrix: float) -> Image.Image:
        bilinear = Image.Resampling.BILINEAR
        return image.transform(image.size, Image.Transform.AFFINE, matrix, bilinear)

    return [
        ImageOps.autocontrast(image),
        ImageOps.equalize(image),
        ImageOps.posterize(image, 3),
        image.rotate(-17, Image.Resampling.BILINEAR),
        ImageOps.solarize(image, 100),
        warp(1, 0.23, 0, 0, 1, 0),
        warp(1, 0, 0, -0.11, 1, 0),
        warp(1, 0, -(image.width // 4), 0, 1, 0),
        warp(1, 0, 0, 0, 1, image.height // 4),
        ImageEnhance.Color(image).enhance(2.7),
        ImageEnhance.Contrast(image).enhance(0.6),
        ImageEnhance.Brightness(image).enhance(1.3),
        ImageEnhance.Sharpness(image).enhance(4.2),
    ]


def augmenting() -> Recorded:
    generator = torch.Generator().manual_seed(0)
    pixels = (20 + 210 * torch.rand(3, 19, 23, generator=generator).square()).byte()
    yield "image", pixels
    for channels in (1, 3):
        image = to_pil_image(pixels[:channels])
        yield f"pillow/{channels}", torch.stack([pil_to_tensor(i) for i in pillow_results(image)])
        for name, ops in augmentation_sets.items():
            for key, function, arguments in (
                ("randaugment", cf.randaugment_image, (9, 2)),
                ("augmix", cf.augmix_image, (3, -1, 3, 0.7)),
            ):
                results = [function(image, *arguments, ops) for _ in each_seed(IMAGE_SEEDS)]
                sums = [digest(pil_to_tensor(result))[2] for result in results]
                yield f"{key}/{name}/{channels}", torch.stack(sums)


if __name__ == "__main__":
    parts = (mixing, cutting, resizing_schedule, selecting, augmenting)
    save_file({key: tensor.contiguous() for part in parts for key, tensor in part()}, OUTPUT)
