"""Lightning's Trainer, with logging, progress bars and checkpoints off."""

import lightning as pl
import torch
from torch import Tensor

from peers.workload import Workload


class _Task(pl.LightningModule):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.workload = workload
        self.model = workload.model()

    def training_step(self, batch: object) -> Tensor:
        return self.workload.loss(self.model, batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.workload.optimizer(self)

    def on_train_batch_end(self, *_: object) -> None:
        self.workload.step_done()


def lightning(workload: Workload) -> None:
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=1,
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing=False,
        enable_model_summary=False,
    )
    trainer.fit(_Task(workload), workload.loader())
