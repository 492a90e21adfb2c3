"""MosaicML's Composer, with logging, progress bars and checkpoints off.

Its tutorials wrap a network in ComposerClassifier, which also tracks the training accuracy.
"""

from composer import Callback, Trainer
from composer.models import ComposerClassifier

from peers.workload import Workload


class _Clock(Callback):
    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def batch_end(self, *_: object) -> None:
        self._workload.step_done()


def composer(workload: Workload) -> None:
    model = ComposerClassifier(workload.model(), num_classes=workload.classes)
    Trainer(
        model=model,
        train_dataloader=workload.loader(),
        optimizers=workload.optimizer(model),
        max_duration="1ep",
        device="cpu",
        callbacks=[_Clock(workload)],
        progress_bar=False,
        log_to_console=False,
    ).fit()
