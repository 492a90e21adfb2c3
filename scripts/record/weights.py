"""Writes the file that tests/checkpoint reads and reproduces, with the real safetensors package.

Usage: scripts/peers scripts/record/weights.py
"""

from pathlib import Path

import torch
from safetensors.torch import save_file

OUTPUT = Path(__file__).resolve().parents[2] / "tests/checkpoint/every_dtype.safetensors"
DTYPES = (
    *("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "complex64"),
    *("int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool"),
)

if __name__ == "__main__":
    values = torch.arange(6).reshape(2, 3)
    tensors = {name: values.to(getattr(torch, name), copy=True) for name in DTYPES}
    tensors |= {"empty": torch.zeros(0, 4), 'a "scalar", größe': torch.tensor(-2.5)}
    save_file(tensors, OUTPUT, metadata={"format": "pt"})
