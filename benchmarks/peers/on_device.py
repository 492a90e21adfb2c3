"""A workload on the device and in the precision that its JSON file names."""

import json
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree

from peers.workload import Workload

RESIDENT_BATCHES = 4


class OnDevice(Workload):
    @staticmethod
    def parse(text: str) -> dict[str, Any]:
        return dict(json.loads(text))

    @property
    def _device(self) -> str:
        return "cuda" if self.hparams["device"] == "gpu" else "cpu"

    def model(self) -> nn.Module:
        return super().model().to(self._device)

    def tuned_model(self) -> nn.Module:
        torch.backends.cudnn.benchmark = True
        return super().tuned_model().to(self._device)

    def loader(self) -> Iterator[Any]:
        """A few batches that lie ready on the device, so that loading costs the peer nothing."""
        batches = list(islice(super().loader(), RESIDENT_BATCHES))
        resident = _pytree.tree_map(lambda tensor: tensor.to(self._device), batches)
        return islice(cycle(resident), self.batches)

    def loss(self, model: nn.Module, batch: Any) -> Tensor:  # noqa: ANN401 - the loader's choice
        mixed = self.hparams["precision"] == "amp_bf16"
        with torch.autocast(self._device, torch.bfloat16, enabled=mixed):
            return super().loss(model, batch)

    def step_done(self) -> None:
        # Only these two times are read. Between them, the host may run ahead.
        if self._device == "cuda" and len(self._times) in (self._warmup, self.batches):
            torch.cuda.synchronize()
        super().step_done()
