"""MosaicML's Composer, with logging and progress bars off.

Its tutorials wrap a classifier in ComposerClassifier, which also tracks the training accuracy.
"""

import tempfile
import time
from statistics import mean

from composer import Callback, Trainer
from composer.models import ComposerClassifier, HuggingFaceModel

from peers.workload import Workload


class _Clock(Callback):
    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def batch_end(self, *_: object) -> None:
        self._workload.step_done()


class _PauseClock(Callback):
    """Times the stretch from the end of each batch to the fetch of the next."""

    def __init__(self) -> None:
        self.pauses_ms: list[float] = []
        self._batch_end: float | None = None

    def batch_end(self, *_: object) -> None:
        self._batch_end = time.perf_counter()

    def before_dataloader(self, *_: object) -> None:
        if self._batch_end is not None:
            self.pauses_ms.append(1e3 * (time.perf_counter() - self._batch_end))
            self._batch_end = None


def composer(workload: Workload) -> None:
    _fit(workload, _Clock(workload))


def composer_saving(workload: Workload) -> float:
    clock = _PauseClock()
    with tempfile.TemporaryDirectory() as folder:
        _fit(workload, clock, save_folder=folder, save_interval="2ba")
    return mean(clock.pauses_ms[1::2])


def _fit(workload: Workload, clock: Callback, **saving: str) -> None:
    if "gpt2" in workload.hparams["model"]:
        model = HuggingFaceModel(workload.model())
    else:
        model = ComposerClassifier(workload.model(), num_classes=workload.classes)
    Trainer(
        model=model,
        train_dataloader=workload.loader(),
        optimizers=workload.optimizer(model),
        max_duration="1ep",
        device="cpu",
        callbacks=[clock],
        progress_bar=False,
        log_to_console=False,
        **saving,
    ).fit()
