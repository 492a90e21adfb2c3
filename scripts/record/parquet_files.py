"""Writes the Parquet files that tests/recommenders reads, with pyarrow and pandas.

Usage: pip install numpy pandas pyarrow && python scripts/record/parquet_files.py
"""

import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).resolve().parents[2] / "tests/recommenders/parquet"
NAN = float("nan")
# XXH3 multiplies the next eight bytes by the difference between these and its secret, which is 0.
BLIND_SPOT = bytes.fromhex("b8fe6c3923a44bbe")


def write(name: str, columns: dict[str, object], **options: object) -> None:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), FOLDER / name, write_statistics=False, **options)


def write_types() -> None:
    """In each of the first columns, the rows are 7, null and 100."""
    kinds = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    plain = pa.array([7, None, 100])
    decimals = pa.array([Decimal(7), None, Decimal(100)])
    words = pa.array(["pear", None, "größe"])
    bags = [[1, None, 2], None, []]
    pairs = [[("a", 0.5), ("b", 2.0)], [], None]
    write(
        "types.parquet",
        {
            **{kind: plain.cast(kind) for kind in (*kinds, "float32", "float64")},
            "float16": pa.array(np.array([7, NAN, 100], "f2")),
            "decimal": decimals.cast(pa.decimal128(20, 0)),
            "cents": decimals.cast(pa.decimal128(9, 2)),
            "dictionary": plain.dictionary_encode(),
            "outer": pa.StructArray.from_arrays([plain], ["inner"]),
            "string": words,
            "large_string": words.cast(pa.large_string()),
            "binary": words.cast(pa.binary()),
            "category": words.dictionary_encode(),
            "list": pa.array(bags, pa.list_(pa.int16())),
            "large_list": pa.array(bags, pa.large_list(pa.uint64())),
            "fixed": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.float32(), 2)),
            "map": pa.array(pairs, pa.map_(pa.string(), pa.float64())),
            "bool": [True, None, False],
            "nothing": [None] * 3,
            "top32": pa.array([2**32 - 1, 2**31, 0], pa.uint32()),
            "top64": pa.array([2**64 - 1, 2**63, 0], pa.uint64()),
            "top_decimal": pa.array(
                [Decimal(2**64 - 1), Decimal(2**63), Decimal(0)], pa.decimal128(20, 0)
            ),
            "fraction": [[1.0], [], [2.0, 2.5]],
            "rounded": [1.0, 2.0**53, 3.0],
            "too_long": [Decimal(1), Decimal(-1), Decimal(2**64)],
            "day": pa.array([0, 1, 2], pa.date32()),
            "nested": [[[1]], [[2]], []],
            "json": pa.array(["[1, 2]", "[]", "[3]"], pa.json_()),
        },
    )


def write_pages() -> None:
    """Row i has the id i, or null if 11 divides i, and the bag of the first i % 4 of i, i + 1..."""
    rows = range(1500)
    columns = {
        "id": [i if i % 11 else None for i in rows],
        "bag": [list(range(i, i + i % 4)) for i in rows],
    }
    for version in ("1.0", "2.0"):
        write(
            f"pages_v{version[0]}.parquet",
            columns,
            data_page_version=version,
            data_page_size=512,
            write_batch_size=50,
            row_group_size=1100,
            compression="zstd",
            use_dictionary=False,
            write_page_checksum=True,
        )
    count = np.arange(700_000)
    huge = {"lhs": count // 1000, "rel": count // 350_000, "rhs": count % 8}
    write("one_group.parquet", huge, row_group_size=len(count), compression="zstd")


def write_edges() -> None:
    edges = pd.DataFrame(
        {
            "lhs": ["ann", "bob", "ann", "cat", "ann", "bob"],
            "rel": pd.Categorical(["fav", "fav", "fav", "fav", "follow me", "follow me"]),
            "rhs": ["t1", "t2", "t2", "t3", "dan", "cat"],
        }
    )
    folder = FOLDER / "spark"
    edges.to_parquet(folder, partition_cols=["rel"], basename_template="part-{i}.snappy.parquet")
    write("spark/rel=fav/part-1.snappy.parquet", {"lhs": [], "rhs": []})
    for name in ("_SUCCESS", "rel=fav/part-2.parquet"):
        (folder / name).touch()
    (folder / "rel=fav/.part-0.snappy.parquet.crc").write_bytes(b"crc")
    (folder / "notes.txt").write_text("Not data.\n")
    write("spark/_temporary/part-9.parquet", {"lhs": ["lost"], "rhs": ["lost"]})

    numbered = {"lhs": range(10), "rel": [0, 1] * 5, "rhs": range(100, 110)}
    frame = pd.DataFrame(numbered).astype({"lhs": "int32", "rel": "uint8"})
    frame.assign(gap=[1, 2, None, *range(7)]).to_parquet(FOLDER / "edges.parquet", row_group_size=4)


def write_features() -> None:
    frame = pd.DataFrame(
        {
            "age": [30, None, 50],
            "taste": [None, np.array([1, 2], "f4"), np.array([3, 4], "f4")],
            "paid": [True, False, None],
            "user": pd.array([5, None, 2**62 + 1], "Int64"),
            "seen": [[7, None, 8], [], [9]],
            "stars": [[0.5, None, 2], None, [3]],
            "click": [1, 0, 1],
            "like": [False, False, True],
            "weight": [1, 0.5, 2],
            "ragged": [[1.0], [2.0, 3.0], [4.0]],
        },
        index=[4, 9, 2],
    )
    frame.to_parquet(FOLDER / "features.parquet")


def write_gaps() -> None:
    """pandas infers each part's types from its own values, and the first part has none."""
    (FOLDER / "gaps").mkdir()
    empty = {"user": [NAN], "taste": [NAN], "past": [[]], "age": [None], "ratio": [-np.inf]}
    full = {"user": ["ann"], "taste": [[1, 2]], "past": [[{"item": 7, "stars": 4}]], "age": [None]}
    pd.DataFrame(empty).to_parquet(FOLDER / "gaps/part-0.parquet")
    pd.DataFrame(full).assign(ratio=0.5).to_parquet(FOLDER / "gaps/part-1.parquet")


def write_vocabularies() -> None:
    write("vocab/part-0.parquet", {"id": pa.array([2**64 - 1, 40], pa.uint64()), "row": [2, 0]})
    write("vocab/part-1.parquet", {"row": pa.array([1], pa.int8()), "id": pa.array([7], "uint64")})
    twins = [BLIND_SPOT + middle + bytes(16) for middle in (b"11111111", b"22222222")]
    write("collision.parquet", {"id": twins, "row": [0, 1]})


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_types()
    write_pages()
    write_edges()
    write_features()
    write_gaps()
    write_vocabularies()
