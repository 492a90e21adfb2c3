"""Writes the TFRecord files that tests/recommenders reads, and what TensorFlow parses from them.

Run it with a Python that has tensorflow-cpu and xxhash.
"""

import json
import random
from pathlib import Path

import tensorflow as tf
import xxhash

FOLDER = Path(__file__).resolve().parents[2] / "tests/recommenders/tfrecords"
SCHEMA = {
    "continuous": ("float_list", 3),
    "counts": ("int64_list", 2),
    "flags": ("int64_list", 2),
    "user": ("int64_list", 1),
    "history": ("int64_list", -1),
    "words": ("bytes_list", -1),
    "click": ("int64_list", 1),
    "like": ("float_list", 1),
    "weight": ("float_list", 1),
}
LABELS = ["click", "like"]
DTYPES = {"float_list": tf.float32, "int64_list": tf.int64, "bytes_list": tf.string}


def make_example(number: int) -> tf.train.Example:
    draw = random.Random(number)
    words = [b"", b"cat", "caf\u00e9".encode(), b"\x00\xff", b"long " * 60]
    values = {
        "continuous": [draw.gauss(0, 100) for _ in range(3)],
        "counts": [draw.randrange(-300, 300) for _ in range(2)],
        "flags": [draw.randrange(2) for _ in range(2)],
        "user": [number],
        "history": draw.choices([0, 127, 128, 2**40, 2**63 - 1, -1], k=number % 4),
        "words": draw.sample(words, k=number % 3),
        "click": [number % 2],
        "like": [draw.randrange(2)],
        "weight": [draw.randrange(1, 9) / 4],
    }
    example = tf.train.Example()
    example.features.feature["unlisted"].bytes_list.value.append(b"passed over")
    for index, (name, (kind, _)) in enumerate(SCHEMA.items()):
        # Each feature is absent from one example.
        if index != number:
            getattr(example.features.feature[name], kind).value.extend(values[name])
    return example


def write(name: str, records: list[bytes], compression: str = "") -> None:
    with tf.io.TFRecordWriter(str(FOLDER / name), compression) as writer:
        for record in records:
            writer.write(record)


def parse(records: list[bytes]) -> dict[str, list[list[float]]]:
    def spec(name: str, kind: str, length: int) -> object:
        if length == -1:
            return tf.io.RaggedFeature(DTYPES[kind])
        return tf.io.FixedLenFeature([length], DTYPES[kind], [int(name == "weight")] * length)

    parsed = tf.io.parse_example(records, {name: spec(name, *SCHEMA[name]) for name in SCHEMA})
    rows = {name: [row.numpy().tolist() for row in parsed[name]] for name in SCHEMA}
    rows["words"] = [[xxhash.xxh3_64_intdigest(w) % 2**63 for w in row] for row in rows["words"]]
    return rows


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    examples = [make_example(number) for number in range(12)]
    records = [example.SerializeToString(deterministic=True) for example in examples]
    write("examples.tfrecord", records)
    write("gzip.tfrecord", records, "GZIP")
    write("zlib.tfrecord", records, "ZLIB")
    for example in examples:
        for label in LABELS:
            example.features.feature.pop(label, None)
    write("unlabelled.tfrecord", [one.SerializeToString(deterministic=True) for one in examples])

    entries = [{"feature_name": n, "dtype": d, "length": size} for n, (d, size) in SCHEMA.items()]
    (FOLDER / "schema.json").write_text(json.dumps({"schema": entries}, indent=1) + "\n")
    (FOLDER / "parsed.json").write_text(json.dumps(parse(records)) + "\n")


if __name__ == "__main__":
    main()
