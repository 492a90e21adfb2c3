"""The floor: a step's direct multiplications, at the machine's best rate for large matrices."""

import timeit
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree
from torch.utils.flop_counter import FlopCounterMode

from peers.workload import Workload

SIDE = 2048
COUNTED_SAMPLES = 2


def step_flops(workload: Workload) -> float:
    model = workload.model()
    batch = _pytree.tree_map(lambda field: field[:COUNTED_SAMPLES], next(iter(workload.loader())))
    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        workload.loss(model, batch).backward()
    return float(counter.get_total_flops()) * workload.batch_size / COUNTED_SAMPLES


def best_flops_per_second() -> float:
    """Of the BLAS and of oneDNN, which is the faster on AMD's processors."""
    plain = torch.randn(SIDE, SIDE)
    runs = (
        timeit.repeat(partial(functional.linear, matrix, matrix), number=1, repeat=4)
        for matrix in (plain, plain.to_mkldnn())
    )
    return 2 * SIDE**3 / min(map(min, runs))


def floor(workload: Workload) -> float:
    return 1e3 * step_flops(workload) / best_flops_per_second()
