"""A plain convnet on Fashion-MNIST, in a stock PyTorch loop. Prints its test accuracy.

Usage: stock_convnet.py DATA_FOLDER SEED
"""

import gzip
import sys
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

# The fewest epochs in which this network passes 92%; see docs/recipes.md.
WIDTH = 32
EPOCHS = 4


def read_split(folder: Path, prefix: str) -> TensorDataset:
    def read(kind: str, header: int) -> torch.Tensor:
        data = gzip.decompress((folder / f"{prefix}-{kind}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header)

    images = read("images-idx3", 16).view(-1, 1, 28, 28)
    return TensorDataset(images / 255, read("labels-idx1", 8).long())


def block(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


def main(folder: Path, seed: int) -> None:
    torch.manual_seed(seed)
    model = nn.Sequential(
        block(1, WIDTH),
        block(WIDTH, 2 * WIDTH),
        nn.Flatten(),
        nn.Linear(2 * WIDTH * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )
    loader = DataLoader(read_split(folder, "train"), batch_size=128, shuffle=True, drop_last=True)
    optimizer = torch.optim.SGD(
        model.parameters(), lr=0.05, momentum=0.9, nesterov=True, weight_decay=5e-4
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.05, total_steps=EPOCHS * len(loader), pct_start=0.05, cycle_momentum=False
    )
    for _ in range(EPOCHS):
        for inputs, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            schedule.step()

    model.eval()
    test = read_split(folder, "t10k")
    with torch.no_grad():
        right = sum((model(x).argmax(1) == y).sum() for x, y in DataLoader(test, batch_size=128))
    print(float(right) / len(test))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
