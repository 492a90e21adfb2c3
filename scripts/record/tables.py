"""Writes the tables and arrays that tests/datasets reads, with pandas, pyarrow and NumPy.

Usage: pip install numpy pandas pyarrow && python scripts/record/tables.py
"""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

TABLES = Path(__file__).resolve().parents[2] / "tests/datasets/tables"
ARRAYS = TABLES.with_name("arrays")
DTYPES = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")


def write_tables() -> None:
    frame = pd.DataFrame(
        {
            "größe": [1.5, -0.25, 1234.5],
            "count": [3, 1000, 7],
            "ripe": [True, False, True],
            "fruit": pd.Categorical(["pear", "apple", "pear"]),
        },
        index=[4, 9, 2],
    )
    frame.to_csv(TABLES / "pandas.csv")
    frame.to_csv(TABLES / "pandas_german.csv", sep=";", decimal=",", encoding="cp1252")
    frame.to_csv(TABLES / "pandas_utf16.tsv", sep="\t", encoding="utf-16", index=False)
    frame.to_parquet(TABLES / "pandas.parquet", row_group_size=2)
    kinds = {
        "half": pa.array(np.array([0.5, 2], "f2")),
        "money": [Decimal("1.25"), Decimal("-3.50")],
        "byte": pa.array([1, 255], pa.uint8()),
        "y": [0, 1],
        "gap": [1.0, None],
        "nan": [float("nan"), 1.0],
        "day": pa.array([0, 1], pa.date32()),
        "list": [[1], [2]],
    }
    pq.write_table(pa.table(kinds), TABLES / "kinds.parquet", compression="zstd")


def write_arrays() -> None:
    values = np.arange(24).reshape(4, 2, 3)
    for version in (1, 2, 3):
        with (ARRAYS / f"version{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, values.astype("f4"), version=(version, 0))
    np.save(ARRAYS / "fortran.npy", np.asfortranarray(values.astype(">i2")))
    np.save(ARRAYS / "labels.npy", np.array([2, 0, 1, 2]))
    np.save(ARRAYS / "objects.npy", np.array([{}, None]))
    np.savez_compressed(
        ARRAYS / "all.npz",
        **{order + dtype: values.astype(order + dtype) for dtype in DTYPES for order in "<>"},
        flags=np.array([True, False, False, True]),
        column=np.array([[2], [0], [1], [2]], "u1"),
        amounts=np.array([0.5, 1, 2, 3]),
        whole=np.array([2.0, 0, 1, 2]),
        signs=np.array([1, -1, 1, 1]),
        one_hot=np.eye(4, dtype="i8"),
        images=values.reshape(4, 1, 2, 3),
        gap=np.array([[1, 2], [3, 4], [5, np.nan], [7, 8]]),
        short=np.arange(3),
        words=np.array(["a", "b"]),
        records=np.zeros(2, [("a", "f4")]),
    )


if __name__ == "__main__":
    TABLES.mkdir(exist_ok=True)
    ARRAYS.mkdir(exist_ok=True)
    write_tables()
    write_arrays()
