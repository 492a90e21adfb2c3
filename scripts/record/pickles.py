"""Writes tests/datasets/pickles. Usage: pickles.py PYTHON2, with NumPy in both Pythons."""

import collections
import io
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parents[2] / "tests/datasets/pickles"

# A batch of two images, written as the published ones were.
PYTHON2_PROGRAM = """
import cPickle, sys, numpy
data = (numpy.arange(2 * 3072) % 251).astype(numpy.uint8).reshape(2, 3072)
batch = {"batch_label": "batch 1 of 5", "labels": [6, 9], "data": data, "filenames": ["a", "b"]}
cPickle.dump(batch, sys.stdout, 2)
"""


def save(name: str, value: object, protocol: int) -> None:
    (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol))


def record_batches(python2: str) -> None:
    original = subprocess.check_output([python2, "-c", PYTHON2_PROGRAM])
    (FOLDER / "batch_python2.pickle").write_bytes(original)
    save("batch_protocol2", pickle.loads(original, encoding="bytes"), 2)
    batch = pickle.loads(original, encoding="latin1")
    labels = np.array(batch["labels"])
    save("batch_protocol4", batch | {"labels": list(labels)}, 4)
    save("batch_protocol5", batch | {"labels": labels.astype(np.int32)}, 5)


def record_values() -> None:
    shared = [1, 2]
    values = {
        "none": None,
        "true": True,
        "integers": [0, 255, 65535, -1, 2**31, -(2**63)],
        "real": -0.375,
        "string": "naïve",
        "bytes": b"\x00\x80\xff",
        "no_bytes": b"",
        "tuples": ((), (1,), (1, 2), (1, 2, 3), (1, 2, 3, 4)),
        "set": {7},
        "shared": [shared, shared],
        "ordered": collections.OrderedDict(a=1, b=2),
    }
    for protocol in (2, 5):
        save(f"values_protocol{protocol}", values, protocol)


def record_weights() -> None:
    """The pickle within a file of torch.save."""
    buffer = io.BytesIO()
    torch.save(torch.nn.Linear(3, 2).state_dict(), buffer)
    with zipfile.ZipFile(buffer) as archive:
        (FOLDER / "state_dict.pickle").write_bytes(archive.read("archive/data.pkl"))


if __name__ == "__main__":
    record_batches(sys.argv[1])
    record_values()
    record_weights()
