"""Scores held-out ratings by counts of the training ratings, and prints each score's AUROC.

Both files are as scripts/movielens writes them.
"""

import argparse
from pathlib import Path

import pandas as pd

# A share of likes is pulled towards the overall one, as if by this many more ratings.
PRIOR_RATINGS = 5


def auroc(scores: pd.Series, liked: pd.Series) -> float:
    positives, negatives = liked.sum(), (~liked).sum()
    in_order = scores.rank()[liked].sum() - positives * (positives + 1) / 2
    return float(in_order / (positives * negatives))


def like_share(train: pd.DataFrame, held_out: pd.DataFrame, column: str) -> pd.Series:
    overall = train["liked"].mean()
    likes = train.groupby(column)["liked"]
    shares = (likes.sum() + PRIOR_RATINGS * overall) / (likes.size() + PRIOR_RATINGS)
    return held_out[column].map(shares).fillna(overall)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/popularity", description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("held_out", type=Path)
    options = parser.parse_args()
    try:
        train, held_out = pd.read_parquet(options.train), pd.read_parquet(options.held_out)
    except FileNotFoundError as error:
        parser.error(f"there is no {error.filename}; run scripts/movielens")

    counts = train["movie"].value_counts()
    movie, user = like_share(train, held_out, "movie"), like_share(train, held_out, "user")
    print("Will the user like the movie? AUROC by")
    for name, scores in {
        "the movie's number of ratings": held_out["movie"].map(counts).fillna(0),
        "the movie's share of likes": movie,
        "that plus the user's share of likes": movie + user,
    }.items():
        print(f"  {name}: {auroc(scores, held_out['liked']):.4f}")


if __name__ == "__main__":
    main()
