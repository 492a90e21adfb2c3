"""Scores a held-out text by n-gram models of bytes, with interpolated Kneser-Ney smoothing."""

import argparse
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

BYTE_BITS = 8
# The most bytes that fit in one integer.
HIGHEST_ORDER = 7


def grams_of(text: bytes, order: int) -> Integers:
    """For each byte, the n-gram that it ends, as a number. Zeros stand before the text."""
    padded = np.frombuffer(bytes(order - 1) + text, dtype=np.uint8).astype(np.int64)
    grams = np.zeros(len(text), dtype=np.int64)
    for offset in range(order):
        grams = grams << BYTE_BITS | padded[offset : offset + len(text)]
    return grams


def occurrences(wanted: Integers, among: Integers) -> Integers:
    ordered = np.sort(among)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted, "left")


def interpolate(seen: Integers, wanted: Integers, shorter: Floats) -> Floats:
    """Discounts each n-gram of `seen`, and shares what that frees as the shorter model would."""
    distinct, counts = np.unique(seen, return_counts=True)
    once, twice = max(1, int((counts == 1).sum())), max(1, int((counts == 2).sum()))
    discount = once / (once + 2 * twice)
    contexts = wanted >> BYTE_BITS
    total = occurrences(contexts, seen >> BYTE_BITS)
    kept = np.maximum(occurrences(wanted, seen) - discount, 0)
    freed = discount * occurrences(contexts, distinct >> BYTE_BITS)
    return np.where(total > 0, (kept + freed * shorter) / np.maximum(total, 1), shorter)


def cross_entropy(train: bytes, held_out: bytes, order: int) -> float:
    """In nats a byte."""
    probabilities = np.full(len(held_out), 0.5**BYTE_BITS)
    for length in range(1, order):
        # A shorter n-gram counts once for each byte that has come before it.
        seen = np.unique(grams_of(train, length + 1)) & ((1 << length * BYTE_BITS) - 1)
        probabilities = interpolate(seen, grams_of(held_out, length), probabilities)
    probabilities = interpolate(grams_of(train, order), grams_of(held_out, order), probabilities)
    return float(-np.log(probabilities).mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/ngrams", description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("held_out", type=Path)
    options = parser.parse_args()
    try:
        texts = options.train.read_bytes(), options.held_out.read_bytes()
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}")
    if not all(texts):
        parser.error("a text is empty")
    print("| Order | Held-out loss, nats a byte |\n|---|---|")
    for order in range(1, HIGHEST_ORDER + 1):
        print(f"| {order} | {cross_entropy(*texts, order):.3f} |", flush=True)


if __name__ == "__main__":
    main()
