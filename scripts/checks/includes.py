"""Checks that includes point one way. Usage: includes.py FILE..., from the repository's root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ENGINE = (
    "base",
    "hparams",
    "kernels",
    "sparse",
    "core",
    "distributed",
    "nn",
    "optim",
    "metrics",
    "sequence",
    "data",
    "embedding",
    "checkpoint",
    "trainer",
    "tuner",
)
PLUGINS = ("algorithms", "callbacks", "datasets", "models")
# A folder may include itself and the layers before its own.
LAYERS = (
    *((folder,) for folder in (*ENGINE, "cuda", "stores", "tokenizers")),
    PLUGINS,
    ("run",),
    ("cli",),
)
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
WITHOUT_LIBTORCH = ("base", "hparams", "stores", "tokenizers")
LIBTORCH = ("ATen", "c10", "torch")
GENERATED = "embedded/"
UMBRELLAS = ("composer/composer.h", "composer/trainer.h")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def fault(folder: str, header: str) -> str | None:
    """What is wrong when a file of the product's `folder` includes `header`."""
    top, _, rest = header.partition("/")
    if top in LIBTORCH and folder in WITHOUT_LIBTORCH:
        return f"{folder} must build without LibTorch"
    if top in (*RANK, "tests"):
        return "the product includes only its own headers, as <composer/...>"
    if top != "composer" or rest.startswith(GENERATED):
        return None
    target = rest.partition("/")[0]
    if header in UMBRELLAS:
        allowed = folder == "cli"
    else:
        allowed = target == folder or (target in RANK and RANK[target] < RANK[folder])
    return None if allowed else f"{folder} must not depend on {target}"


def faults(file: Path) -> Iterator[str]:
    in_engine = file.parts[0] == "composer"
    folder = file.parts[1] if in_engine else file.parts[0]
    if in_engine and folder not in ENGINE:
        yield f"{file}: give {folder} its place among the layers in {sys.argv[0]}"
    if folder not in RANK:
        return
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        if include := INCLUDE.match(line):
            bracket, header = include.groups()
            reason = "use angle brackets" if bracket == '"' else fault(folder, header)
            if reason:
                yield f"{file}:{number}: {header}: {reason}"


if __name__ == "__main__":
    files = [Path(name) for name in sys.argv[1:] if name not in UMBRELLAS]
    found = [text for file in files for text in faults(file)]
    sys.exit("\n".join(found) or None)
