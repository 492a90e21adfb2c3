"""The commands and code in the docs run, and their links resolve. See docs/building.md."""

import contextlib
import io
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import docs_fixtures
import yaml
from docs_pages import MANUAL, PAGES, README, ROOT, anchors, blocks, prose, relative_links
from support import COMPOSER, ENVIRONMENT, free_port, kill

# Patterns of the commands that a test cannot run, and why.
NOT_RUN = {
    r"^sudo |pip install": "installs packages",
    r"^scripts/(king-james|movielens)": "downloads; generated data stands in",
    r"scripts/(test|lint|fuzz|bundle-deps)|^\.ci/run|^cmake |^cpack ": "builds the project",
    r"^benchmarks/": "sets up the peers, and takes minutes",
    r"--device gpu": "needs a GPU",
    r"^srun |--world_size": "needs several machines",
    r"s3://": "needs a bucket",
    r"^tensorboard ": "never ends; tensorboard_test.py starts it",
}
# The files that other tests build, and how each language writes what is not code.
BUILT = {
    "cpp": [ROOT / "tests/docs/snippets_test.cpp", *ROOT.glob("examples/**/*.cpp")],
    "cmake": [ROOT / "tests/package/CMakeLists.txt", ROOT / "examples/plugin/CMakeLists.txt"],
}
NOT_CODE = {"cpp": r"//.*|/\*.*?\*/|#include.*", "cmake": r"#.*"}


def commands(script: str) -> list[str]:
    lines = script.replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)#.*", "", line))]


def code_lines(text: str, language: str) -> list[str]:
    return ["".join(line.split()) for line in re.sub(NOT_CODE[language], "", text).splitlines()]


def has_in_order(source: str, lines: list[str]) -> bool:
    for line in lines:
        if line not in source:
            return False
        source = source[source.index(line) + len(line) :]
    return True


def merged(block: str, run: str) -> str:
    """The block as it is written, and unless it is a whole run, the keys of `run` that it lacks."""
    keys = yaml.safe_load(block).keys()
    if {"model", "train_dataset"} <= keys:
        return block
    return block + yaml.dump({k: v for k, v in yaml.safe_load(run).items() if k not in keys})


class DocsTest(unittest.TestCase):
    """Has a test for each page, and a method `check_LANGUAGE` for each kind of block."""

    def check_page(self, page: Path) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))
        self.environment = ENVIRONMENT | {
            "PATH": f"{folder}/scripts{os.pathsep}{ENVIRONMENT['PATH']}",
            "PROGRAM": str(COMPOSER),
            "HOME": folder,
            "TMPDIR": folder,
            "DATA": folder,
            "HF_HUB_OFFLINE": "1",
            "PET_MASTER_ADDR": "127.0.0.1",
            "PET_MASTER_PORT": str(free_port()),
        }
        docs_fixtures.prepare(page)
        for block in blocks(page):
            with self.subTest(f"{page.name}:{block.line}"):
                check = getattr(self, f"check_{block.language}", None)
                self.assertTrue(check, f"nothing runs a block of the language '{block.language}'")
                check(block.text)

    def shell(self, command: str) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", command],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            self.addCleanup(kill, process)
            status = process.wait(timeout=600)
            output.seek(0)
            self.assertEqual(status, 0, f"{command}\n{output.read()}")

    def check_sh(self, script: str) -> None:
        for command in commands(script):
            if not any(re.search(pattern, command) for pattern in NOT_RUN):
                self.shell(command)
                continue
            for program in re.findall(r"(?<!\S)(?:scripts|benchmarks|\.ci)/\S+", command):
                self.assertTrue(os.access(ROOT / program, os.X_OK), f"there is no {program}")
            if run := re.search(r"composer (?:train|eval) (.*)", command):
                self.shell(f'"$PROGRAM" train {run[1]} --validate')

    def check_yaml(self, text: str) -> None:
        name = re.match(r"# .*?(\w+\.yaml)", text)
        file = Path(name[1] if name else "block.yaml")
        file.write_text(merged(text, docs_fixtures.run_around(text)))
        self.shell(f'"$PROGRAM" train -f {file} --validate')

    def check_json(self, schema: str) -> None:
        """The schema of the YAML block before it. Synthetic data reads a schema that exists."""
        docs_fixtures.new("shards/schema.json").write_text(schema)
        self.shell("composer train -f block.yaml --train_dataset.tfrecord.use_synthetic")

    def check_python(self, code: str) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(code, {"model": docs_fixtures.twin()})

    def check_built(self, code: str, language: str) -> None:
        sources = ("".join(code_lines(file.read_text(), language)) for file in BUILT[language])
        found = any(has_in_order(source, code_lines(code, language)) for source in sources)
        self.assertTrue(found, f"add these lines to {BUILT[language][0]}:\n{code}")

    def check_cpp(self, code: str) -> None:
        self.check_built(code, "cpp")

    def check_cmake(self, code: str) -> None:
        self.check_built(code, "cmake")

    def check_text(self, _output_or_diagram: str) -> None:
        pass

    def test_each_exception_is_needed(self) -> None:
        scripts = [block.text for page in PAGES for block in blocks(page) if block.language == "sh"]
        for pattern in NOT_RUN:
            self.assertTrue(any(re.search(pattern, c) for c in commands("".join(scripts))), pattern)

    def test_links_resolve(self) -> None:
        for page in PAGES:
            for link in relative_links(prose(page)):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                with self.subTest(f"{page.name}: {link}"):
                    self.assertTrue(target.exists(), "there is no such file")
                    self.assertTrue(not anchor or anchor in anchors(target), "no such heading")

    def test_the_readme_lists_every_page(self) -> None:
        listed = {ROOT / link for link in relative_links(prose(README).partition("## Manual")[2])}
        self.assertEqual(set(MANUAL) - listed, set())


for page in filter(blocks, PAGES):
    name = f"test_{page.stem.lower().replace('-', '_')}"
    setattr(DocsTest, name, lambda self, page=page: self.check_page(page))
