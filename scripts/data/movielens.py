"""Writes the MovieLens ratings of R's dslabs package as Parquet. Usage: movielens.py DATA OUTPUT"""

import sys
import warnings
import zlib
from pathlib import Path

import pandas as pd
import rdata

LIKED = 4.0
# Of each user's ratings in the order of time: up to where each file goes.
SPLITS = {"train": 0.8, "validation": 0.9, "test": 1.0}


def read_ratings(folder: Path) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        start, size = rdata.read_rds(folder / "Rdata.rdx")["variables"]["movielens"]
        # An entry of R's lazy-load database: its size in four bytes, then a zlib stream.
        packed = (folder / "Rdata.rdb").read_bytes()[start + 4 : start + size]
        parsed = rdata.parser.parse_data(zlib.decompress(packed), extension=".rds")
        return pd.DataFrame(rdata.conversion.convert(parsed, default_encoding="utf8"))


def main() -> None:
    data, output = map(Path, sys.argv[1:])
    ratings = read_ratings(data).sort_values(["userId", "timestamp", "movieId"])
    table = pd.DataFrame(
        {
            "user": ratings["userId"].astype("int64"),
            "movie": ratings["movieId"].astype("int64"),
            "genres": ratings["genres"].astype(str).str.split("|"),
            "year": (ratings["year"].fillna(2000).astype("float32") - 2000) / 20,
            "liked": ratings["rating"] >= LIKED,
        }
    )
    users = table.groupby("user")["user"]
    position = users.cumcount() / users.transform("size")
    output.mkdir()
    begin = 0.0
    for name, end in SPLITS.items():
        part = table[(position >= begin) & (position < end)]
        part.to_parquet(output / f"{name}.parquet", index=False)
        begin = end


if __name__ == "__main__":
    main()
