"""Writes the files of tests/checkpoint/torch_save, with the real PyTorch and the real Composer.

Usage: scripts/peers scripts/record/torch_save.py
"""

import contextlib
import gzip
import io
import shutil
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from composer import Trainer
from composer.models import ComposerClassifier
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

OUTPUT = Path(__file__).resolve().parents[2] / "tests/checkpoint/torch_save"
DTYPES = (
    *("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"),
    *("complex64", "complex128", "int64", "int32", "int16", "int8"),
    *("uint64", "uint32", "uint16", "uint8", "bool"),
)


def saved(value: object, *, legacy: bool = False, protocol: int = 2) -> bytes:
    file = io.BytesIO()
    torch.save(value, file, pickle_protocol=protocol, _use_new_zipfile_serialization=not legacy)
    return file.getvalue()


def tensors() -> dict[str, Tensor]:
    values = torch.arange(6).reshape(2, 3)
    base = torch.arange(24.0).reshape(4, 6)
    tagged = torch.ones(2)
    tagged.note = "an attribute"
    return {name: values.to(getattr(torch, name), copy=True) for name in DTYPES} | {
        "base": base,
        "view": base[1:, ::2].t(),
        "expanded": base[0, :2].expand(3, 2),
        "conjugate": torch.tensor([1 + 2j]).conj(),
        "negative": torch.tensor([1 + 2j]).conj().imag,
        "parameter": nn.Parameter(torch.ones(2)),
        "tagged": tagged,
        "empty": torch.zeros(0, 4),
        "größe": torch.tensor(-2.5),
    }


def rezipped(archive: bytes, compression: int) -> bytes:
    """With the 64-bit sizes and offsets that PyTorch writes only beyond 4 GB."""
    file = io.BytesIO()
    with (
        mock.patch("zipfile.ZIP64_LIMIT", 0),
        zipfile.ZipFile(io.BytesIO(archive)) as source,
        zipfile.ZipFile(file, "w") as target,
    ):
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), compression)
    return file.getvalue()


def record_composer(model: nn.Module) -> None:
    data = TensorDataset(torch.randn(8, 2, 3, 4), torch.arange(8) % 3)
    for name, weights_only in (("composer.pt", False), ("composer_weights.pt", True)):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Trainer(
                model=ComposerClassifier(model, num_classes=3),
                train_dataloader=DataLoader(data, batch_size=4),
                # The weights stay as they are, and the optimizer gains a state.
                optimizers=torch.optim.Adam(model.parameters(), lr=0),
                max_duration="1ep",
                run_name="run",
                seed=1,
                save_folder=".",
                save_filename=name,
                save_weights_only=weights_only,
                progress_bar=False,
            ).fit()
            shutil.copy(name, OUTPUT)


def record_pytorch(model: nn.Module) -> None:
    weights = model.state_dict()
    extras = {"moments": torch.ones(5), "rng": np.random.default_rng(0).bit_generator.state}
    files = {
        "tensors.pt": saved(tensors()),
        "tensors_legacy.pt": saved(tensors(), legacy=True),
        "state_dict.pt": saved(weights),
        "zip64.pt": rezipped(saved(weights), zipfile.ZIP_STORED),
        "deflated.pt": rezipped(saved(weights), zipfile.ZIP_DEFLATED),
        "state_dict.pt.gz": gzip.compress(saved(weights), mtime=0),
        "lightning.pt": saved({"epoch": 1, "state_dict": weights, **extras}, protocol=4),
        "wrapped_legacy.pt": saved({**extras, "model": weights}, legacy=True, protocol=5),
        "module.pt": saved(model),
        "wrapped_module.pt": saved({"model": nn.Identity()}),
        "other_key.pt": saved({"generator": {"bias": torch.ones(1)}}),
        "sparse.pt": saved({"weight": torch.eye(2).to_sparse()}),
    }
    # A GPU's tensors differ only by this tag.
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        files["cuda.pt"] = saved({"model_state_dict": dict(model.named_parameters())})
    torch.serialization.set_crc32_options(False)
    files["no_crc.pt"] = saved(weights)
    torch.serialization.set_crc32_options(True)
    script = io.BytesIO()
    torch.jit.save(torch.jit.script(nn.Identity()), script)
    files["torchscript.pt"] = script.getvalue()
    for name, content in files.items():
        (OUTPUT / name).write_bytes(content)


if __name__ == "__main__":
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(24, 3))
    OUTPUT.mkdir(exist_ok=True)
    save_file(network.state_dict(), OUTPUT / "expected.safetensors")
    record_pytorch(network)
    record_composer(network)
