"""Writes the files of tests/recommenders/table_weights, with the real TorchRec.

Usage: scripts/peers scripts/record/table_weights.py
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig

OUTPUT = Path(__file__).resolve().parents[2] / "tests/recommenders/table_weights"
SHAPES = {"user": (5, 2), "item": (7, 3)}


def main() -> None:
    """The twin of the tests' BagModel. Its tables count up from 0, one after the other."""
    model = nn.Module()
    model.embeddings = EmbeddingBagCollection(
        [
            EmbeddingBagConfig(name=name, num_embeddings=rows, embedding_dim=width)
            for name, (rows, width) in SHAPES.items()
        ]
    )
    model.head = nn.Parameter(torch.ones(5))
    # Views of one storage, as fused tables are.
    values = torch.arange(31.0).split([rows * width for rows, width in SHAPES.values()])
    for (name, shape), own in zip(SHAPES.items(), values, strict=True):
        model.embeddings.embedding_bags[name].weight.data = own.view(shape)
    state = model.state_dict()

    OUTPUT.mkdir(exist_ok=True)
    torch.save(state, OUTPUT / "fused.pt")
    torch.save(state, OUTPUT / "legacy.pt", _use_new_zipfile_serialization=False)
    by_column = {f"module.{name}": value.t().contiguous().t() for name, value in state.items()}
    torch.save(by_column, OUTPUT / "by_column.pt")
    narrow = {name: value.bfloat16() for name, value in state.items()}
    save_file(narrow, OUTPUT / "bfloat16.safetensors")


if __name__ == "__main__":
    main()
