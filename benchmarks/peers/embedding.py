"""Times the lookup and update of 8 tables of 1,000,000 x 64, by 2,048 bags of 20 ids each.

Ours, PyTorch's sparse EmbeddingBag and FBGEMM's fused operator take the same ids in turn. Zipf's
ids have an exponent of 1, and the popular rows are spread over the table. It needs 14 GB of memory.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from peers import fbgemm
from peers.contenders import PROGRAMS, MeasurementError, run_program
from peers.report import markdown, ratio_of_rounds

Step = Callable[[Tensor], None]

TABLES, ROWS, WIDTH, BAGS, BAG = 8, 1_000_000, 64, 2048, 20
WARMUP, STEPS = 2, 10
LR = 0.01
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "adam": torch.optim.SparseAdam,
}
RULES = ("sgd", "adagrad", "rowwise_adagrad", "adam")


def draw_ids(distribution: str) -> Tensor:
    shape = (WARMUP + STEPS, TABLES, BAGS, BAG)
    if distribution == "uniform":
        return torch.randint(ROWS, shape)
    shares = torch.arange(1, ROWS + 1, dtype=torch.double).reciprocal().cumsum(0)
    ranks = torch.searchsorted(shares, torch.rand(shape, dtype=torch.double) * shares[-1])
    return torch.randperm(ROWS)[ranks]


def pytorch_step(rule: str, gradient: Tensor) -> Step:
    tables = nn.ModuleList(
        nn.EmbeddingBag.from_pretrained(
            torch.full((ROWS, WIDTH), 0.001), freeze=False, mode="sum", sparse=True
        )
        for _ in range(TABLES)
    )
    optimizer = OPTIMIZERS[rule](tables.parameters(), lr=LR)

    def step(ids: Tensor) -> None:
        pooled = [table(bags) for table, bags in zip(tables, ids, strict=True)]
        torch.autograd.backward(pooled, gradient.unbind(1))
        optimizer.step()
        optimizer.zero_grad()

    return step


def fbgemm_step(rule: str, gradient: Tensor) -> Step:
    tables = fbgemm.fused_tables([(ROWS, WIDTH)] * TABLES, rule, LR)
    offsets = torch.arange(TABLES * BAGS + 1) * BAG
    return lambda ids: tables(ids.flatten(), offsets).backward(gradient.flatten(1))


def time_peer(step: Step, batches: Tensor) -> float:
    for ids in batches[:WARMUP]:
        step(ids)
    start = time.perf_counter()
    for ids in batches[WARMUP:]:
        step(ids)
    return (time.perf_counter() - start) * 1e3 / STEPS


def time_ours(rule: str, batches: Tensor, gradient: Tensor) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bags.safetensors")
        save_file({"ids": batches, "gradient": gradient}, file)
        return float(run_program(PROGRAMS / "table_steps", file, rule, ROWS, WARMUP))


def compare(rule: str, rounds: int) -> list[list[str]]:
    gradient = torch.randn(BAGS, TABLES, WIDTH)
    timers: dict[str, Callable[[Tensor], float]] = {
        "ours": partial(time_ours, rule, gradient=gradient)
    }
    if rule in OPTIMIZERS:
        timers["pytorch"] = partial(time_peer, pytorch_step(rule, gradient))
    if rule in fbgemm.RULES:
        timers["fbgemm"] = partial(time_peer, fbgemm_step(rule, gradient))
    rows = []
    for distribution in ("uniform", "zipf"):
        times: dict[str, list[float]] = {"ours": [], "pytorch": [], "fbgemm": []}
        for _ in range(rounds):
            batches = draw_ids(distribution)
            for name, timer in timers.items():
                times[name].append(timer(batches))
        ours = times.pop("ours")
        ratios = [ratio_of_rounds(theirs, ours) if theirs else "" for theirs in times.values()]
        rows.append([rule, distribution, f"{median(ours):.1f}", *ratios])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/embedding", description=__doc__)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=RULES, help="default: all")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, help="default: 5")
    options = parser.parse_args()
    try:
        rows = [row for rule in options.rules for row in compare(rule, options.rounds)]
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    print(markdown([["Rule", "Ids", "Our ms", "Against PyTorch", "Against FBGEMM"], *rows]))


if __name__ == "__main__":
    main()
