"""Checks that each public header is part of an umbrella, and compiles alone.

Usage: headers.py BUILD_FOLDER FILE..., from the repository's root, after CMake has run.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from clean_marks import check_all, includes_of, mark_for, unmarked, with_own_headers

UMBRELLAS = (Path("composer/composer.h"), Path("cli/run_cli.h"))
PUBLIC = re.compile(
    r"(composer/(?!kernels/)|(algorithms|callbacks|datasets|models|run|tokenizers)/)"
)
# These take most of the time. Each is precompiled, for the headers that include it themselves.
SLOW_HEADERS = ("torch/nn/module.h", "ATen/core/Tensor.h", "fmt/format.h")


def compiler_of(build: Path) -> list[str]:
    """With the flags of code that uses LibTorch, but without the build's precompiled header."""
    entries = json.loads((build / "compile_commands.json").read_text())
    command = next(it["command"] for it in entries if it["file"].endswith("/precompiled.cpp"))
    return shlex.split(command.partition(" -Winvalid-pch")[0])


def run(command: list[str], header: str) -> str:
    """The compiler's complaints about a source that only includes the header."""
    source = f"#include <{header}>\n"
    done = subprocess.run(
        [*command, "-"], input=source, capture_output=True, text=True, check=False
    )
    return f"{header} does not compile alone:\n{done.stderr}" if done.returncode else ""


def compile_alone(compiler: list[str], marks: dict[Path, Path]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        precompiled = {name: f"{folder}/{Path(name).stem}.pch" for name in SLOW_HEADERS}
        for name, file in precompiled.items():
            Path(f"{file}.h").write_text(f"#include <{name}>\n")
            flags = ["-fpch-instantiate-templates", "-c", "-xc++-header"]
            subprocess.run([*compiler, *flags, f"{file}.h", "-o", file], check=True)

        def find_faults(header: Path) -> str:
            used = {name for file in with_own_headers([header]) for name in includes_of(file)}
            start = [["-include-pch", file] for name, file in precompiled.items() if name in used]
            command = [*compiler, *next(iter(start), []), "-fsyntax-only", "-xc++"]
            return run(command, f"composer/{str(header).removeprefix('composer/')}")

        return check_all(marks, find_faults)


def main(build: str, *files: str) -> None:
    installed = with_own_headers(UMBRELLAS)
    headers = {Path(it) for it in files if it.endswith(".h") and PUBLIC.match(it)}
    if stray := sorted(str(it) for it in headers - installed if "detail" not in it.parts):
        sys.exit(f"no umbrella includes {', '.join(stray)}; add it to one, or move it to detail/")
    compiler = compiler_of(Path(build))
    public = sorted(it for it in installed if "detail" not in it.parts)
    marks = unmarked({it: mark_for(f"{compiler} {it}", with_own_headers([it])) for it in public})
    print(f"headers: {len(marks)} of {len(public)} to compile", flush=True)
    sys.exit(bool(marks) and not compile_alone(compiler, marks))


if __name__ == "__main__":
    main(*sys.argv[1:])
