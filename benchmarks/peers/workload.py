"""What a file in yamls/benchmarks asks for, as PyTorch objects, and the clock that times it."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from peers import models


class Pool(Dataset):
    """A long dataset over a few random samples, as Composer's synthetic dataset was."""

    def __init__(self, length: int, unique: int, shape: list[int], classes: int) -> None:
        self._length = length
        self._inputs = torch.randn(unique, *shape)
        self._labels = torch.randint(classes, (unique,))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        index %= len(self._inputs)
        return self._inputs[index], self._labels[index]


class Workload:
    """One epoch of `warmup + steps` batches. A runner calls `step_done` after each."""

    def __init__(self, file: Path, warmup: int, steps: int) -> None:
        self.hparams = self.parse(file.read_text())
        (self.data,) = self.hparams["train_dataset"].values()
        self.batch_size: int = self.hparams["train_batch_size"]
        self.batches = warmup + steps
        self._warmup, self._steps = warmup, steps
        self._channels_last = False
        self._times = [time.perf_counter()]
        torch.manual_seed(self.hparams["seed"])

    @staticmethod
    def parse(text: str) -> dict[str, Any]:
        # Imported late, since a GPU's machine may have nothing but PyTorch.
        import yaml

        return dict(yaml.safe_load(text))

    @property
    def classes(self) -> int:
        return int(self.data["num_classes"])

    def model(self) -> nn.Module:
        return models.build(self.hparams["model"], self.data["data_shape"], self.classes)

    def tuned_model(self) -> nn.Module:
        model = self.model().to(memory_format=torch.channels_last)
        self._channels_last = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
        return model

    def optimizer(self, model: nn.Module, fused: bool | None = None) -> torch.optim.Optimizer:
        [(name, hparams)] = self.hparams["optimizers"].items()
        rule = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[name]
        optimizer: torch.optim.Optimizer = rule(model.parameters(), **hparams, fused=fused)
        return optimizer

    def loader(self) -> DataLoader:
        pool = Pool(
            length=self.batch_size * self.batches,
            unique=self.data["num_unique_samples_to_create"],
            shape=self.data["data_shape"],
            classes=self.classes,
        )
        return DataLoader(pool, batch_size=self.batch_size, shuffle=self.data["shuffle"])

    def laid_out(self, inputs: Tensor) -> Tensor:
        return inputs.to(memory_format=torch.channels_last) if self._channels_last else inputs

    def loss(self, model: nn.Module, batch: Any) -> Tensor:  # noqa: ANN401 - the loader's choice
        inputs, labels = batch
        return functional.cross_entropy(model(self.laid_out(inputs)), labels)

    def step_done(self) -> None:
        self._times.append(time.perf_counter())

    def ms_per_step(self) -> float:
        """The mean over the steps after the warm-up, loading included."""
        if (done := len(self._times) - 1) != self.batches:
            raise RuntimeError(f"the runner took {done} steps, not {self.batches}")
        return 1e3 * (self._times[-1] - self._times[self._warmup]) / self._steps
