"""Writes the classes of characters as Hugging Face's tokenizers see them.

Usage: scripts/peers scripts/record/character_tables.py
"""

import textwrap
from collections.abc import Callable
from pathlib import Path

from tokenizers.normalizers import NFD, NFKD, BertNormalizer, StripAccents
from tokenizers.pre_tokenizers import BertPreTokenizer

HEADER = Path(__file__).resolve().parents[2] / "tokenizers/detail/character_tables.h"
START = """\
// Written by scripts/record/character_tables.py. Each table holds the code points at which its
// class begins and ends, in turn.
#pragma once

#include <array>

namespace composer::detail::character_tables {

// clang-format off
"""
END = """\
// clang-format on

}  // namespace composer::detail::character_tables
"""
STEPS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
SURROGATES = range(0xD800, 0xE000)
# The marks that are ordered first and last.
FIRST, LAST = "\u0334", "\u0345"


def only(step: str) -> Callable[[str], str]:
    normalizer = BertNormalizer(**{name: name == step for name in STEPS})
    return lambda text: str(normalizer.normalize_str(text))


def table(name: str, belongs: Callable[[str], bool]) -> str:
    edges: list[str] = []
    for code in range(0x110000):
        if (code not in SURROGATES and belongs(chr(code))) != (len(edges) % 2 == 1):
            edges.append(f"{code:#x}")
    rows = textwrap.fill(", ".join(edges), 100, initial_indent="    ", subsequent_indent="    ")
    return f"inline constexpr std::array<char32_t, {len(edges)}> {name}{{\n{rows}}};\n"


def main() -> None:
    clean, space, strip = map(only, STEPS[:3])
    decompose = NFD().normalize_str
    decompose_compatibly = NFKD().normalize_str
    strip_marks = StripAccents().normalize_str
    split = BertPreTokenizer().pre_tokenize_str

    def is_ordered(c: str) -> bool:
        return bool(decompose(c) == c and decompose(LAST + c + FIRST)[0] != LAST)

    classes: dict[str, Callable[[str], bool]] = {
        "dropped": lambda c: not clean(c),
        "chinese": lambda c: space(c) != c,
        "punctuation": lambda c: len(split(f"a{c}a")) == 3,
        "accents": lambda c: not strip(c) and decompose(c) == c,
        "marks": lambda c: not strip_marks(c),
        "ordered": is_ordered,
        "decomposed": lambda c: decompose(c) != c,
        "compatible": lambda c: decompose_compatibly(c) != decompose(c),
    }
    HEADER.write_text(START + "".join(table(*item) for item in classes.items()) + END)


if __name__ == "__main__":
    main()
