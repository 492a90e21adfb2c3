"""torchvision's two training pipelines for a folder of JPEGs, with no model."""

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.transforms import v2

from peers.workload import Workload

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def pillow(workload: Workload) -> None:
    steps = [
        transforms.RandomResizedCrop(workload.data["crop_size"]),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD, inplace=True),
    ]
    _drain(workload, ImageFolder(workload.data["datadir"], transforms.Compose(steps)))


def torchvision_v2(workload: Workload) -> None:
    """Resizes bytes, as torchvision advises for speed."""
    steps = [
        v2.RandomResizedCrop(workload.data["crop_size"], antialias=True),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STD, inplace=True),
    ]
    _drain(workload, ImageFolder(workload.data["datadir"], v2.Compose(steps), loader=_decode))


def _decode(path: str) -> torch.Tensor:
    return decode_jpeg(read_file(path), ImageReadMode.RGB)


def _drain(workload: Workload, images: Dataset) -> None:
    for _ in DataLoader(images, batch_size=workload.batch_size, shuffle=True):
        workload.step_done()
