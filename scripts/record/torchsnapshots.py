"""Records small folders of three releases of torchsnapshot, and the tensors that they hold.

Usage: scripts/peers scripts/record/torchsnapshots.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from safetensors.torch import save_file

OUTPUT = Path(__file__).resolve().parents[2] / "tests/recommenders/torchsnapshot"
RANKS = 2
# By name, each table's rows and columns. One name holds another, which must not confuse a reader.
SHAPES = {"user": (11, 8), "user_age": (5, 4), "item": (7, 16), "tag": (3, 4)}


def tables() -> dict[str, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(shape, generator=generator) for name, shape in SHAPES.items()}


def record_one_process() -> None:
    from torchsnapshot import Snapshot, StateDict, knobs

    bags = {
        name: torch.nn.EmbeddingBag.from_pretrained(table, freeze=False)
        for name, table in tables().items()
    }
    model = torch.nn.ModuleDict({"embedding_bags": torch.nn.ModuleDict(bags)})
    user = tables()["user"]
    state = {
        "model": model,
        "teacher": StateDict({"embedding_bags.tag.weight": -tables()["tag"]}),
        "optimizer": StateDict(momentum={"embedding_bags.user.weight": user + 1}),
        "extra": StateDict(
            {"a/b 5%.weight": user},
            half=user.half(),
            bfloat=user.bfloat16(),
            double=user.double(),
            ids=torch.arange(6).view(2, 3),
            bias=torch.zeros(3),
            step=7,
        ),
    }
    with knobs.override_is_batching_disabled(True):
        Snapshot.take(str(OUTPUT / "plain"), state)
    with knobs.override_max_chunk_size_bytes(128):
        Snapshot.take(str(OUTPUT / "chunked"), {"model": model})


def record_torchrec() -> None:
    import torchrec
    from torch.distributed.optim import _apply_optimizer_in_backward
    from torchrec.distributed import DistributedModelParallel, sharding_plan
    from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
    from torchrec.distributed.types import ShardedTensor, ShardingPlan
    from torchsnapshot import Snapshot, knobs

    configs = [
        torchrec.EmbeddingBagConfig(name=name, num_embeddings=rows, embedding_dim=columns)
        for name, (rows, columns) in SHAPES.items()
    ]
    bags = torchrec.EmbeddingBagCollection(configs, device=torch.device("meta"))
    _apply_optimizer_in_backward(torch.optim.Adagrad, bags.parameters(), {"lr": 0.1})
    sharder = EmbeddingBagCollectionSharder()
    placements = {
        "user": sharding_plan.row_wise(),
        "item": sharding_plan.column_wise(ranks=[1, 0]),
        "user_age": sharding_plan.table_wise(rank=1),
        "tag": sharding_plan.data_parallel(),
    }
    plan = sharding_plan.construct_module_sharding_plan(
        bags, placements, sharder, local_size=RANKS, world_size=RANKS, device_type="cpu"
    )
    model = DistributedModelParallel(
        torch.nn.ModuleDict({"ebc": bags}),
        device=torch.device("cpu"),
        plan=ShardingPlan({"ebc": plan}),
        sharders=[sharder],
    )
    for name, table in tables().items():
        weight = model.state_dict()[f"ebc.embedding_bags.{name}.weight"]
        if not isinstance(weight, ShardedTensor):
            weight.copy_(table)
            continue
        for shard in weight.local_shards():
            row, column = shard.metadata.shard_offsets
            rows, columns = shard.metadata.shard_sizes
            shard.tensor.copy_(table[row : row + rows, column : column + columns])
    with knobs.override_max_shard_size_bytes(128):
        Snapshot.take(
            str(OUTPUT / "torchrec"), {"model": model, "optimizer": model.fused_optimizer}
        )


def record_dtensor() -> None:
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
    from torchsnapshot import Snapshot, StateDict

    line = init_device_mesh("cpu", (RANKS,))
    grid = init_device_mesh("cpu", (RANKS, 1))
    layouts = {
        "user": (line, [Shard(0)]),
        "item": (line, [Shard(1)]),
        "user_age": (grid, [Replicate(), Shard(0)]),
        "tag": (line, [Replicate()]),
    }
    weights = {
        f"embeddings.{name}.weight": distribute_tensor(table, *layouts[name])
        for name, table in tables().items()
    }
    Snapshot.take(str(OUTPUT / "dtensor"), {"model": StateDict(weights)})


def record_old() -> None:
    """This release writes its metadata as YAML, and each tensor with torch.save."""
    from torch.distributed._shard import _shard_tensor
    from torch.distributed._shard.sharding_spec import ChunkShardingSpec
    from torchsnapshot import Snapshot, StateDict

    places = [f"rank:{rank}/cpu" for rank in range(RANKS)]
    weights = tables()
    weights["user"] = _shard_tensor(weights["user"], ChunkShardingSpec(0, places))
    weights["item"] = _shard_tensor(weights["item"], ChunkShardingSpec(1, places))
    weights["tag"] = weights["tag"].T.contiguous().T
    state = StateDict({f"embedding_bags.{name}.weight": table for name, table in weights.items()})
    Snapshot.take(str(OUTPUT / "old"), {"model": state}, replicated=["**"])


# Each with its release of torchsnapshot, and its number of ranks.
RECORDINGS: dict[Callable[[], None], tuple[str, int]] = {
    record_one_process: ("torchsnapshot==0.1.0", 1),
    record_torchrec: ("torchsnapshot==0.1.0", RANKS),
    record_dtensor: ("torchsnapshot-nightly==2024.7.26", RANKS),
    record_old: ("torchsnapshot-nightly==2022.6.30", RANKS),
}


def run_rank(rank: int, ranks: int, folder: str, record: Callable[[], None]) -> None:
    sys.path.insert(0, folder)
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=ranks)
    record()
    dist.destroy_process_group()


def main() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    save_file(tables(), OUTPUT / "tables.safetensors")
    for record, (release, ranks) in RECORDINGS.items():
        with tempfile.TemporaryDirectory() as folder:
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
            subprocess.run([*install, folder, release, "aiofiles", "nest-asyncio"], check=True)
            torch.multiprocessing.spawn(run_rank, (ranks, folder, record), nprocs=ranks)


if __name__ == "__main__":
    main()
