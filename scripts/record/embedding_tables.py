"""Records FBGEMM's lookups and updates of a small table, for each rule and pooling.

Usage: scripts/peers scripts/record/embedding_tables.py
"""

from pathlib import Path

import torch
from safetensors.torch import save_file

from peers.fbgemm import RULES, fused_tables

OUTPUT = Path(__file__).resolve().parents[2] / "tests/embedding/recorded.safetensors"
ROWS, WIDTH, BAGS, STEPS = 12, 20, 6, 3


def main() -> None:
    torch.manual_seed(0)
    recorded = {"start": torch.randn(ROWS, WIDTH)}
    for step in range(STEPS):
        lengths = torch.tensor([1, 0, 2, 5, 3, 0])
        count = int(lengths.sum())
        recorded[f"{step}.lengths"] = lengths
        recorded[f"{step}.ids"] = torch.randint(ROWS - 1, (count,))
        recorded[f"{step}.weights"] = torch.randn(count)
        recorded[f"{step}.gradient"] = torch.randn(BAGS, WIDTH)

    for rule in RULES:
        for pooling in ("sum", "mean", "weighted"):
            table = fused_tables([(ROWS, WIDTH)], rule, lr=0.1, mean=pooling == "mean")
            weight = table.split_embedding_weights()[0]
            weight.copy_(recorded["start"])
            for step in range(STEPS):
                offsets = torch.nn.functional.pad(recorded[f"{step}.lengths"].cumsum(0), (1, 0))
                factors = recorded[f"{step}.weights"] if pooling == "weighted" else None
                pooled = table(recorded[f"{step}.ids"], offsets, factors)
                pooled.backward(recorded[f"{step}.gradient"])
            recorded[f"{rule}.{pooling}.pooled"] = pooled.detach()
            recorded[f"{rule}.{pooling}.end"] = weight.detach().clone()
    save_file(recorded, OUTPUT)


if __name__ == "__main__":
    main()
