"""Peak resident memory of the CLI as it trains, saves and loads a DLRM with one large table.

Each peak is compared with the table's weights and the optimizer's state that the run needs, and
the exit status is 1 if one passes 1.2 times that. The disk must have room for two checkpoints.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers.contenders import PROGRAMS, MeasurementError
from peers.report import markdown

WIDTH = 128
FLOAT_BYTES = 4
LIMIT = 1.2
# The numbers that each rule keeps for a row.
STATE = {
    "sgd": 0,
    "adagrad": WIDTH,
    "rowwise_adagrad": 1,
    "adam": 2 * WIDTH,
    "partial_rowwise_adam": WIDTH + 1,
}


def run_of(rows: int, rule: str, folder: Path) -> dict[str, object]:
    table = {"name": "cat_0", "num_embeddings": rows, "embedding_dim": WIDTH}
    return {
        "model": {
            "dlrm": {
                "embeddings": {"tables": [table | {"optimizer": {rule: {"lr": 0.01}}}]},
                "dense_arch_layer_sizes": [64, WIDTH],
                "over_arch_layer_sizes": [64, 1],
            }
        },
        "train_dataset": {"criteo": {"use_synthetic": True}},
        "val_dataset": {"criteo": {"use_synthetic": True}},
        "train_batch_size": 2048,
        "eval_batch_size": 2048,
        "eval_subset_num_batches": 2,
        "optimizers": {"adam": {"lr": 1e-3}},
        "max_duration": "20ba",
        "device": "cpu",
        "run_name": "table",
        "output_dir": str(folder),
        "save_folder": str(folder / "checkpoints"),
        "save_interval": "10ba",
        "save_num_checkpoints_to_keep": 1,
    }


def measure(*words: object) -> tuple[int, float]:
    """The peak resident bytes and the seconds of one command."""
    command = [str(word) for word in (PROGRAMS / "composer", *words)]
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            raise MeasurementError(f"{' '.join(command)} failed:\n{log.read()}")
    return usage.ru_maxrss * 1024, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/table_memory", description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8, help="of the table's weights")
    parser.add_argument("--optimizer", choices=STATE, default="rowwise_adagrad")
    parser.add_argument("--folder", type=Path, help="for the checkpoints, which are then removed")
    arguments = parser.parse_args()

    rows = int(arguments.gigabytes * 1e9) // (WIDTH * FLOAT_BYTES)
    weights = rows * WIDTH * FLOAT_BYTES
    with_state = weights + rows * STATE[arguments.optimizer] * FLOAT_BYTES
    lines = [["", "Table, MB", "Peak, MB", "Ratio", "Seconds"]]
    worst = 0.0
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        file, saved = Path(name, "run.yaml"), Path(name, "checkpoints")
        file.write_text(json.dumps(run_of(rows, arguments.optimizer, Path(name))))
        resume = ("--autoresume", "true", "--max_duration", "30ba")
        for title, size, words in (
            ("Train and save", with_state, ("train", "-f", file)),
            ("Resume, train and save", with_state, ("train", "-f", file, *resume)),
            ("Evaluate", weights, ("eval", "-f", file, "--load_path", saved)),
        ):
            try:
                peak, seconds = measure(*words)
            except MeasurementError as error:
                sys.exit(f"error: {error}")
            worst = max(worst, peak / size)
            megabytes = (f"{size / 1e6:,.0f}", f"{peak / 1e6:,.0f}")
            lines.append([title, *megabytes, f"{peak / size:.2f}x", f"{seconds:.1f}"])
    print(markdown(lines))
    if worst > LIMIT:
        sys.exit(f"a peak is above {LIMIT} times its table")


if __name__ == "__main__":
    main()
