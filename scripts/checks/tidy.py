"""Runs clang-tidy on the sources among the files, and so on the headers that they include.

Most of the time goes to LibTorch's headers, so what is compiled together is checked together.
Such sources are pasted into one file, since some checks pass over whatever is included.

Usage: tidy.py TOOLS_FOLDER BUILD_FOLDER FILE..., from the repository's root, after a build.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from clean_marks import ROOT, check_all, mark_for, unmarked, with_own_headers


@dataclass(frozen=True)
class Unit:
    """What one call of the compiler reads."""

    sources: tuple[Path, ...]
    file: str
    command: str
    directory: str

    def settings(self) -> list[Path]:
        """Nearest first."""
        return list(filter(Path.exists, (it / ".clang-tidy" for it in self.sources[0].parents)))

    def mark(self) -> Path:
        script = Path(__file__).relative_to(ROOT)
        return mark_for(self.command, {*with_own_headers(self.sources), *self.settings(), script})


def sources_in(file: Path, command: str) -> tuple[Path, ...]:
    paths = [file]
    if file.parent.name == "Unity":
        folders = [file.parent, *map(Path, re.findall(r" -I(\S+)", command))]
        names = re.findall(r'#include "(.*)"', file.read_text())
        paths = [next(filter(Path.exists, (it / name for it in folders))) for name in names]
    return tuple(path.resolve().relative_to(ROOT) for path in paths)


def read_units(build: Path, wanted: set[Path]) -> list[Unit]:
    """The largest first, so that no processor is left with one at the end."""
    units: dict[tuple[Path, ...], Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = sources_in(Path(entry["file"]), entry["command"])
        if wanted.intersection(sources):
            units[sources] = Unit(sources, entry["file"], entry["command"], entry["directory"])
    # Some are compiled twice, also alone.
    whole = [it for it in units.values() if not any(set(it.sources) < set(all_) for all_ in units)]
    return sorted(whole, key=lambda unit: -sum(it.stat().st_size for it in unit.sources))


def paste(sources: tuple[Path, ...]) -> list[tuple[str, str]]:
    """Each line, with its place. An include is left out if an earlier source had it."""
    lines: list[tuple[str, str]] = []
    for source in sources:
        earlier = {text for text, _ in lines if text.startswith("#include")}
        for number, text in enumerate(source.read_text().splitlines(), start=1):
            lines.append(("" if text in earlier else text, f"{source}:{number}"))
    return lines


def find_faults(tools: Path, build: Path, unit: Unit) -> str:
    lines = paste(unit.sources)
    # Below the root, whose settings the nearest ones inherit.
    with tempfile.TemporaryDirectory(dir=build.resolve()) as folder:
        pasted = Path(folder, "pasted.cpp")
        pasted.write_text("".join(f"{text}\n" for text, _ in lines))
        command = unit.command.replace(unit.file, str(pasted))
        entry = {"file": str(pasted), "command": command, "directory": unit.directory}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        if len(settings := unit.settings()) > 1:
            Path(folder, ".clang-tidy").write_text(settings[0].read_text())
        tidy = [str(tools / "clang-tidy"), "-p", folder, "--quiet", str(pasted)]
        done = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    text = f"{done.stdout}{done.stderr}" or f"clang-tidy has crashed on {unit.sources[0]}\n"
    return re.sub(rf"{re.escape(str(pasted))}:(\d+)", lambda at: lines[int(at[1]) - 1][1], text)


def main(tools: str, build: str, *files: str) -> None:
    sources = {Path(file) for file in files if file.endswith(".cpp")}
    units = read_units(Path(build), sources)
    if unbuilt := sorted(map(str, sources.difference(*(unit.sources for unit in units)))):
        sys.exit(f"no target compiles {', '.join(unbuilt)}, so clang-tidy cannot check it")
    marks = unmarked({unit: unit.mark() for unit in units})
    print(f"clang-tidy: {len(marks)} of {len(units)} units to check", flush=True)
    sys.exit(not check_all(marks, lambda unit: find_faults(Path(tools), Path(build), unit)))


if __name__ == "__main__":
    main(*sys.argv[1:])
