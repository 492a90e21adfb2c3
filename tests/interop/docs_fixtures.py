"""The files that each page's commands expect to find, as small as they can be."""

import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from docs_pages import ROOT
from support import COMPOSER

SCHEDULE = "max_duration: 2ba\ntrain_batch_size: 8\n"
CLASSIFIER = """
model: {sequential: {layers: [flatten, linear]}}
train_dataset: &data {synthetic: {total_dataset_size: 64, data_shape: [4], num_classes: 3}}
val_dataset: *data
"""
LANGUAGE_MODEL = """
model: {language_model: {lm: {model_dims: 16, num_heads: 4, num_layers: 1}}}
train_dataset: {lm: {datadir: data/king_james/train.txt, tokenizer_name: gpt2, max_seq_length: 8}}
"""
TRANSLATOR = "model: sequence_model\n"
DLRM = """
model:
  dlrm:
    embeddings:
      tables: [{name: "*", num_embeddings: 2000, embedding_dim: 4, optimizer: {sgd: {lr: 0.1}}}]
train_dataset: {criteo: {use_synthetic: true}}
"""
TWHIN = """
model:
  twhin:
    embeddings:
      tables:
        - &table {name: user, vocab: vocab/user, num_embeddings: 4, embedding_dim: 4,
                  optimizer: {sgd: {lr: 0.1}}}
        - {<<: *table, name: tweet, vocab: vocab/tweet}
    relations: [{name: fav, lhs: user, rhs: tweet}, {name: follow, lhs: user, rhs: tweet}]
train_dataset: {parquet_edges: {data_root: edges/}}
"""
# A block of YAML with one of these keys needs that kind of run around it.
RUN_WITH_KEY = {
    "lm|generate|metrics_p|bert_classification": LANGUAGE_MODEL,
    "parallel_text": TRANSLATOR,
    "dlrm|masknet|criteo|tfrecord|parquet_features": DLRM,
    "twhin": TWHIN,
}


def run_around(block: str) -> str:
    for keys, run in RUN_WITH_KEY.items():
        if re.search(rf"\b({keys}):", block):
            return run + SCHEDULE
    return Path("run.yaml").read_text()


def twin() -> torch.nn.Module:
    """CLASSIFIER's model in PyTorch."""
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 3))


def new(path: str) -> Path:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def fashion_mnist() -> None:
    count, folder = 256, ".cache/composer/datasets/fashion_mnist"
    images = struct.pack(">4i", 0x803, count, 28, 28) + bytes(range(256)) * 28 * 28
    labels = struct.pack(">2i", 0x801, count) + bytes(i % 10 for i in range(count))
    for split in ("train", "t10k"):
        new(f"{folder}/{split}-images-idx3-ubyte").write_bytes(images)
        new(f"{folder}/{split}-labels-idx1-ubyte").write_bytes(labels)


def texts() -> None:
    verses = "And the king said unto them, Go your way.\n" * 128
    for name in ("train", "held_out"):
        new(f"data/king_james/{name}.txt").write_text(verses)
    new("c4/en/c4-train.00000.json").write_text('{"text": "A short document."}\n' * 32)
    # A folder wins over the hub's model of its name.
    shutil.copytree(ROOT / "tests/tokenizers/recorded/gpt2", "gpt2")


def distilgpt2() -> None:
    import transformers as hf  # It takes seconds, and only one page needs it.

    folder = shutil.copytree("gpt2", "distilbert/distilgpt2")
    size = len(hf.AutoTokenizer.from_pretrained(folder))
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    config = hf.GPT2Config(vocab_size=size, n_embd=8, n_layer=1, n_head=2, **ends)
    hf.GPT2LMHeadModel(config).save_pretrained(folder)


def movielens() -> None:
    rating = {"user": 1, "movie": 2, "genres": ["Drama"], "year": 0.5}
    table = pa.Table.from_pylist([rating | {"liked": i % 2 == 0} for i in range(512)])
    for split in ("train", "test"):
        pq.write_table(table, new(f"data/movielens/{split}.parquet"))


def edges() -> None:
    columns = {"lhs": [1, 2] * 16, "rel": ["fav", "follow"] * 16, "rhs": [3, 4] * 16}
    pq.write_table(pa.table(columns), new("edges/part-0.parquet"))


def flowers() -> None:
    for name in ("train", "val"):
        new(f"{name}.csv").write_text("petal,species\n" + "1.4,setosa\n5.1,virginica\n" * 32)
    new("new.csv").write_text("petal\n4.9\n")


def arrays() -> None:
    np.save("x.npy", np.ones((256, 4), dtype=np.float32))
    np.save("y.npy", np.arange(256) % 3)


def parents() -> None:
    new("base.yaml").write_text("seed: 1\n")
    new("cluster.yaml").write_text("num_threads: 1\n")
    new("tuned.yaml").write_text("optimizers: {sgd: {lr: 0.2}}\n")


def plugin_library() -> None:
    shutil.copy(COMPOSER.parents[1] / "lib/libmine.so", ".")


# By the page's name: its run.yaml, unless that is CLASSIFIER, and what writes its other files.
RUNS = {
    "model-parallelism": LANGUAGE_MODEL,
    "parquet": TWHIN,
    "table-sharding": DLRM,
    "text-data": LANGUAGE_MODEL,
}
FILES = {
    "README": [fashion_mnist, texts, movielens],
    "configuration": [parents],
    "learners": [fashion_mnist],
    "model-parallelism": [texts],
    "parquet": [edges],
    "plugins": [plugin_library],
    "recipes": [fashion_mnist, texts, movielens],
    "synthetic-data": [fashion_mnist],
    "tables": [flowers],
    "text-data": [texts],
    "torchscript": [arrays],
    "transformers": [texts, distilgpt2],
}


def prepare(page: Path) -> None:
    """Fills the current folder, which is also the home folder."""
    for name in ("yamls", "examples"):
        Path(name).symlink_to(ROOT / name)
    new("scripts/composer").symlink_to(ROOT / "tests/interop/docs_shim")
    new("run.yaml").write_text(RUNS.get(page.stem, CLASSIFIER) + SCHEDULE)
    for write in FILES.get(page.stem, []):
        write()
