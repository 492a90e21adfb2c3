"""pyarrow reads the vocabularies and the tables that composer writes."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file
from support import RunTest

RUN = """
model:
  twhin:
    embeddings:
      tables:
        - {name: user, num_embeddings: 4, embedding_dim: 3, optimizer: {sgd: {lr: 0.1}},
           vocab: user}
        - {name: item, num_embeddings: 3, embedding_dim: 3, optimizer: {sgd: {lr: 0.1}},
           vocab: item}
    relations: [{name: buys, lhs: user, rhs: item}]
train_dataset: {parquet_edges: {data_root: edges.parquet}}
optimizers: {sgd: {lr: 0.1}}
max_duration: 2ep
train_batch_size: 2
save_folder: saved
num_threads: 1
"""
EDGES = pa.table(
    {
        "lhs": ["zoë", "bob", "zoë", "ann", "zoë", "bob"],
        "rhs": pa.array([5, 2**64 - 1, 2**64 - 1, 2**64 - 1, 9, 9], pa.uint64()),
    }
)


class ParquetTest(RunTest):
    def test_vocabularies_and_tables_are_read(self) -> None:
        pq.write_table(EDGES, self.folder / "edges.parquet")
        (self.folder / "run.yaml").write_text(RUN)
        for table, column in (("user", "lhs"), ("item", "rhs")):
            self.composer("data", "vocab", "edges.parquet", "--column", column, "--output", table)
        self.train()
        self.composer("export", "saved", "--output", "all.safetensors")
        weights = load_file(self.folder / "all.safetensors")

        for table, column, spare in (("user", "lhs", [None]), ("item", "rhs", [])):
            with self.subTest(table):
                uses = dict(Counter(EDGES[column].to_pylist()).most_common())
                ids, counts = list(uses), list(uses.values())
                vocabulary = pq.read_table(self.folder / table).to_pydict()
                self.assertEqual(vocabulary, {"id": ids, "row": [0, 1, 2], "count": counts})

                output = f"{table}.parquet"
                self.composer("export", "saved", "--table", table, "--vocab", table, "-o", output)
                exported = pq.read_table(self.folder / output, page_checksum_verification=True)
                self.assertEqual(exported["id"].type, EDGES[column].type)
                self.assertEqual(exported["id"].to_pylist(), ids + spare)
                self.assertEqual(exported["embedding"].type, pa.list_(pa.float32(), 3))
                [rows] = [rows for key, rows in weights.items() if key.endswith(f"{table}.weight")]
                self.assertEqual(exported["embedding"].to_pylist(), rows.tolist())
