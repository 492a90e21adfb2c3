"""Writes the files of text that tests/datasets reads, and what transformers makes of pairs.

Run it with the Python of tests/interop/environment.yml.
"""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "tests/datasets/texts"
TEXTS = ["one", "caf\u00e9\n\u6a21\u578b", "three"]
PAIRS = [
    ("The trainer reads the text, and the model learns.", "the next token"),
    ("the model", "We've trained 1,300 steps, and they don't diverge!"),
    ("the text, the text, the text, the text", "the model, the model, the model, the model"),
    ("the, the, the, the, the, the", "and, and, and, and, and, and"),
    ("the text", "the model"),
]


def write_columnar_files() -> None:
    table = pa.table(
        {
            "meta": [{"id": number, "tags": ["a"]} for number in range(3)],
            "text": TEXTS,
            "coded": pa.array(TEXTS).dictionary_encode(),
            "viewed": pa.array(TEXTS, pa.string_view()),
            "raw": [text.encode() for text in TEXTS],
            "gap": ["a", None, "c"],
            "input_ids": pa.array([[5, 6, 2], [], [7]], pa.list_(pa.int32())),
            "translation": [{"de": "eins", "en": "one"}] * 2 + [{"de": "drei", "en": "three"}],
            "sentence1": TEXTS,
            "sentence2": TEXTS[::-1],
            "label": pa.array([3.8, 0, 5], pa.float32()),
        }
    )
    pq.write_table(table, FOLDER / "kinds.parquet", row_group_size=2, write_page_checksum=True)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_file(FOLDER / "kinds.feather", table.schema, options=options) as file:
        file.write_table(table, max_chunksize=2)
    # Hugging Face's `datasets` saves a stream under this ending.
    with pa.ipc.new_stream(FOLDER / "kinds.arrow", table.schema) as stream:
        stream.write_table(table, max_chunksize=2)


def record_pairs() -> None:
    tokenizer = AutoTokenizer.from_pretrained(ROOT / "tests/tokenizers/recorded/bert")
    lines = []
    for number, (first, second) in enumerate(PAIRS):
        record = {"sentence1": first, "sentence2": second, "label": number % 2}
        for length in (12, 13):
            fields = tokenizer(
                first, second, max_length=length, truncation=True, padding="max_length"
            )
            record[str(length)] = dict(fields)
        lines.append(json.dumps(record, separators=(",", ":")) + "\n")
    (FOLDER / "pairs.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    write_columnar_files()
    record_pairs()
