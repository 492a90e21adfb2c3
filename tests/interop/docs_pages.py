"""The manual's Markdown files, with their fenced blocks, links and anchors."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CONTRIBUTING.md", *MANUAL]
FENCE = re.compile(r"^ *```(.*?)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    line: int


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(fence[1], fence[2], text.count("\n", 0, fence.start()) + 1)
        for fence in FENCE.finditer(text)
    ]


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def relative_links(text: str) -> list[str]:
    targets = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", text))
    return [target for target in targets if "://" not in target]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of the headings: a repeat gets a number."""
    names = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    )
    return {f"{name}-{i}" if i else name for name, count in names.items() for i in range(count)}
