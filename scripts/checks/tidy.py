"""Runs clang-tidy on the sources among the files, and so on the headers that they include.

A clean result is remembered in the user's cache, under a hash of all that it depends on. The hash
holds no path of this clone, so other clones share it.

Usage: tidy.py TOOLS_FOLDER BUILD_FOLDER FILE..., from the repository's root, after a build.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path.cwd()
CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "composer/tidy"


class Tidy:
    def __init__(self, tools: Path, build: Path) -> None:
        self._build = build
        self._command = [str(tools / "clang-tidy"), "-p", str(build), "--quiet"]
        database = json.loads((build / "compile_commands.json").read_text())
        self._entries = {Path(entry["file"]).resolve(): entry for entry in database}
        self._inputs = _read_inputs(tools, build)

    def is_built(self, source: Path) -> bool:
        return source.resolve() in self._entries

    def mark(self, source: Path) -> Path:
        """The file that exists if `source`, as it is now, was found clean."""
        entry = self._entries[source.resolve()]
        flags = entry["command"].replace(str(Path(entry["directory"]).parents[1]), "")
        settings = [folder / ".clang-tidy" for folder in source.parents]
        # Before 3.26, CMake names the output only in the command.
        words = shlex.split(entry["command"])
        inputs = self._inputs[(self._build / words[words.index("-o") + 1]).resolve()]
        files = sorted({source, *inputs, *filter(Path.exists, settings)})
        # The tools' folder is named by the environment's pins, so it stands for the system headers.
        facts = [*self._command, flags, *(f"{file} {_digest(file)}" for file in files)]
        return CLEAN / hashlib.sha256("\n".join(facts).encode()).hexdigest()

    def check(self, source: Path, mark: Path) -> bool:
        done = subprocess.run([*self._command, source], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(f"{done.stdout}{done.stderr}", end="", flush=True)
            return False
        mark.touch()
        return True


@cache
def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _read_inputs(tools: Path, build: Path) -> dict[Path, set[Path]]:
    """For each object file, the project's files that the compiler read."""

    @cache
    def in_project(name: str) -> set[Path]:
        file = (build / name).resolve()
        is_ours = file.is_relative_to(ROOT) and not file.is_relative_to(build.resolve())
        return {file.relative_to(ROOT)} if is_ours else set()

    listing = subprocess.check_output([tools / "ninja", "-C", build, "-t", "deps"], text=True)
    inputs: dict[Path, set[Path]] = {}
    for record in listing.strip().split("\n\n"):
        title, *names = record.splitlines()
        target = (build / title.partition(": #deps")[0]).resolve()
        inputs[target] = {file for name in names for file in in_project(name.strip())}
    return inputs


def main(tools: str, build: str, *files: str) -> None:
    tidy = Tidy(Path(tools), Path(build))
    sources = [Path(file) for file in files if file.endswith(".cpp")]
    if unbuilt := [str(source) for source in sources if not tidy.is_built(source)]:
        sys.exit(f"no target compiles {', '.join(unbuilt)}, so clang-tidy cannot check it")
    CLEAN.mkdir(parents=True, exist_ok=True)
    marks = {source: mark for source in sources if not (mark := tidy.mark(source)).exists()}
    print(f"clang-tidy: {len(marks)} of {len(sources)} sources to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy.check, marks, marks.values()))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
