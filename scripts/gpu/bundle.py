"""Packs the environment's small libraries, and Ninja, for a machine with no network.

Usage: bundle.py ENVIRONMENT ARCHIVE
"""

import json
import re
import subprocess
import sys
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

# Arrow is left out: it is optional, and several times as large as all of these.
PACKAGES = (
    *("cxxopts", "doctest", "fmt", "libarchive", "libcrc32c", "libcurl", "libhwy", "libjpeg-turbo"),
    *("libpng", "libsentencepiece", "libutf8proc", "nlohmann_json", "openssl", "pcre2", "xxhash"),
    *("ninja", "yaml-cpp", "zlib"),
)
# PCRE2's CMake package insists on its programs.
FOR_BUILDING = re.compile(r"bin/(ninja|pcre2)|include/|(lib|share)/cmake/|lib/[^/]+\.so")
# These must be the ones of the machine's compiler.
COMPILER_RUNTIME = ("libstdc++", "libgcc_s")


def package_files(environment: Path) -> Iterator[Path]:
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] in PACKAGES:
            yield from (environment / name for name in package["files"] if FOR_BUILDING.match(name))


def needed_libraries(environment: Path, files: Iterable[Path]) -> Iterator[Path]:
    libraries = [file for file in files if file.suffix == ".so"]
    listing = subprocess.check_output(["ldd", *libraries], text=True)
    for name, place in re.findall(r"^\t(\S+) => (.+) \(0x", listing, re.MULTILINE):
        if Path(place).is_relative_to(environment) and not name.startswith(COMPILER_RUNTIME):
            yield environment / "lib" / name


def with_link_targets(files: Iterable[Path]) -> Iterator[Path]:
    for file in files:
        yield file
        if file.is_symlink():
            yield from with_link_targets([file.parent / file.readlink()])


def main() -> None:
    environment, archive = map(Path, sys.argv[1:])
    files = set(package_files(environment))
    files |= set(needed_libraries(environment, files))
    archive.parent.mkdir(parents=True, exist_ok=True)
    draft = archive.with_name(archive.name + ".part")
    with tarfile.open(draft, "w:xz") as tar:
        for file in sorted(set(with_link_targets(files))):
            tar.add(file, file.relative_to(environment), recursive=False)
    draft.replace(archive)
    print(f"Wrote {archive}, of {archive.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
