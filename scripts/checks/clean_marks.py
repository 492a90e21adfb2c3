"""Remembers in the user's cache what a slow check has found clean.

A mark is named by a hash of all that the result depends on. The hash holds no path of this clone,
so other clones share it.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

Subject = TypeVar("Subject")

ROOT = Path.cwd()
MARKS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "composer/clean"
INCLUDE = re.compile(r"^\s*#\s*include <([^>]+)>", re.MULTILINE)


@cache
def includes_of(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text())


def own_header(name: str) -> Path | None:
    """The project's file that an include names. Some folders of composer/ sit beside it."""
    if not name.startswith(("composer/", "tests/")):
        return None
    return next(filter(Path.is_file, (Path(name), Path(name.removeprefix("composer/")))), None)


def with_own_headers(files: Iterable[Path]) -> set[Path]:
    """The files, and the project's headers that they include, however indirectly."""
    found: set[Path] = set()
    pending = list(files)
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += filter(None, map(own_header, includes_of(file)))
    return found


@cache
def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def mark_for(command: str, files: Iterable[Path]) -> Path:
    """The tools' folder is named by the environment's pins, so it stands for the system headers."""
    facts = [command.replace(str(ROOT), ""), *(f"{it} {_digest(it)}" for it in sorted(files))]
    return MARKS / hashlib.sha256("\n".join(facts).encode()).hexdigest()


def unmarked(marks: Mapping[Subject, Path]) -> dict[Subject, Path]:
    return {subject: mark for subject, mark in marks.items() if not mark.exists()}


def check_all(marks: Mapping[Subject, Path], find_faults: Callable[[Subject], str]) -> bool:
    """Prints the faults of each subject, and marks those that have none."""

    def check(subject: Subject) -> bool:
        faults = find_faults(subject)
        print(faults, end="", flush=True)
        if not faults:
            marks[subject].touch()
        return not faults

    MARKS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, marks)))
