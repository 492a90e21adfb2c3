"""The CPU time of our tokenizers and Hugging Face's, each on one thread, on the lines of a file.

Each round loads both anew, so that neither remembers words, and loading is not timed. Hugging Face
gets its fastest call, which takes all the lines at once and tracks no offsets.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

from transformers import AutoTokenizer

from peers.contenders import PROGRAMS, MeasurementError, run_program
from peers.report import markdown

TOKENIZERS = ("distilbert/distilgpt2", "google-bert/bert-base-uncased", "google-t5/t5-small")


def time_ours(name: str, file: Path) -> tuple[int, float]:
    ids, seconds = run_program(PROGRAMS / "encode", name, file).split()
    return int(ids), float(seconds)


def time_theirs(name: str, file: Path) -> tuple[int, float]:
    lines = file.read_bytes().decode().split("\n")
    tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    start = time.process_time()
    rows = tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    seconds = time.process_time() - start
    return sum(map(len, rows)), seconds


def compare(name: str, file: Path, rounds: int) -> list[str]:
    ours, theirs = [], []
    megabytes = file.stat().st_size / 1e6
    for _ in range(rounds):
        our_ids, our_seconds = time_ours(name, file)
        their_ids, their_seconds = time_theirs(name, file)
        if our_ids != their_ids:
            raise MeasurementError(f"{name} gives {our_ids} ids here and {their_ids} there")
        ours.append(megabytes / our_seconds)
        theirs.append(megabytes / their_seconds)
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    ratio = f"{median(ratios):.1f}x ({min(ratios):.1f}-{max(ratios):.1f})"
    return [name, f"{median(ours):.1f}", f"{median(theirs):.1f}", ratio]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/tokenizing", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, help="default: 5")
    arguments = parser.parse_args()
    if not arguments.file.is_file():
        parser.error(f"there is no file {arguments.file}; scripts/king-james fetches a text")
    try:
        rows = [compare(name, arguments.file, arguments.rounds) for name in TOKENIZERS]
    except MeasurementError as error:
        sys.exit(f"error: {error}")
    print(markdown([["Tokenizer", "composer, MB/s", "Hugging Face, MB/s", "Ratio"], *rows]))


if __name__ == "__main__":
    main()
