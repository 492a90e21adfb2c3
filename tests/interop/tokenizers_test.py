"""Ids and decoded text are those of transformers, and of SentencePiece for its own models.

The published tokenizers come from the real Hugging Face hub, so this test needs the network.
"""

import json
import os
import random
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from sentencepiece import SentencePieceProcessor
from support import COMPOSER, SENTENCES
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import cached_file

PROGRAM = COMPOSER.with_name("tokenize_lines")
RECORDED = Path(__file__).resolve().parents[1] / "tokenizers/recorded"
PUBLISHED = (
    "distilbert/distilgpt2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
)
ODD_PIECES = (
    *" \t\n\r\v\f\x00\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u202f\u3000\ufeff",
    *"\u0301\u0323\u0345\u3099\ufe0f\ufffd\u2581'.-7",
    *("  ", "\r\n", " \n ", "'s", "n't", "##", "x" * 101),
    *("<|endoftext|>", "[MASK]", "[SEP]", "<mask>", "</s>", "<unk>", "<extra_id_0>"),
)
# The planes that have characters, and a sample of the rest.
CHARACTERS = [
    chr(code)
    for code in range(0x110000)
    if not 0xD800 <= code < 0xE000 and (code < 0x34000 or code >> 12 == 0xE0 or code % 257 == 0)
]


def prose() -> list[str]:
    """Python's manual, sentences in many scripts, and those again in odd shreds."""
    draw = random.Random(0)

    def shred() -> str:
        if draw.random() < 0.5:
            return draw.choice(ODD_PIECES)
        sentence = draw.choice(SENTENCES)
        start = draw.randrange(len(sentence))
        return sentence[start : start + draw.randint(1, 9)]

    shredded = ["".join(shred() for _ in range(draw.randint(1, 12))) for _ in range(5000)]
    return ["", *topics.values(), *SENTENCES, *shredded]


def sweep() -> list[str]:
    """Each character in a word, between marks, after a digit and alone."""
    texts = [f"a{c}\u0334\u0301{c}b 1{c} {c} " for c in CHARACTERS]
    return ["".join(texts[start : start + 16]) for start in range(0, len(texts), 16)]


class TokenizersTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def ask(self, name: str | Path, requests: Sequence[object], *save_in: Path) -> list[Any]:
        # With empty caches, so that the download is ours too.
        caches = dict.fromkeys(("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"), str(self.folder))
        result = subprocess.run(
            [PROGRAM, name, *save_in],
            input="".join(json.dumps(request) + "\n" for request in requests).encode(),
            env={**os.environ, **caches},
            capture_output=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def assert_answers(self, name: str | Path, requests: Sequence[object], due: list[Any]) -> None:
        rows = zip(requests, self.ask(name, requests), due, strict=True)
        wrong = sorted((ascii(row) for row in rows if row[1] != row[2]), key=len)
        if wrong:
            self.fail(f"{len(wrong)} differ; the shortest (given, ours, theirs): {wrong[0]}")

    def assert_ids(
        self, name: str | Path, peer: PreTrainedTokenizerBase, texts: list[str]
    ) -> list[list[int]]:
        ids = list(peer(texts, add_special_tokens=False, verbose=False)["input_ids"])
        self.assert_answers(name, [[text] for text in texts], ids)
        return ids

    def assert_same(self, name: str | Path, peer: PreTrainedTokenizerBase) -> None:
        ids = self.assert_ids(name, peer, prose())
        draw = random.Random(0)
        ids += [draw.choices(range(len(peer)), k=8) for _ in range(3000)]
        texts = peer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        self.assert_answers(name, ids, texts)
        pair = peer(*SENTENCES[:2], return_token_type_ids=True)
        frames = [peer.encode(SENTENCES[0]), pair["input_ids"], pair["token_type_ids"]]
        self.assert_answers(name, [SENTENCES[:2]], [frames])

    def test_published_tokenizers(self) -> None:
        for name in PUBLISHED:
            with self.subTest(name):
                peer = AutoTokenizer.from_pretrained(name)
                self.assert_same(name, peer)
                self.assert_ids(name, peer, sweep())

    def test_transformers_reads_what_is_saved(self) -> None:
        recorded = [file.parent for file in RECORDED.glob("*/tokenizer.json")]
        self.assertTrue(recorded)
        for name in (*PUBLISHED[:2], *recorded):
            with self.subTest(name):
                saved = self.folder / "saved" / Path(name).name
                self.ask(name, [], saved)
                peer = AutoTokenizer.from_pretrained(saved)
                self.assert_same(name, peer)
                original = AutoTokenizer.from_pretrained(name)
                self.assertEqual(peer.special_tokens_map, original.special_tokens_map)

    def test_older_files(self) -> None:
        files = (("vocab.json", "merges.txt"), ("vocab.txt",))
        for name, names in zip(PUBLISHED, files, strict=False):
            with self.subTest(name):
                folder = self.folder / "older" / name
                folder.mkdir(parents=True)
                for file in names:
                    (folder / file).symlink_to(cached_file(name, file))
                self.assert_same(folder, AutoTokenizer.from_pretrained(name))

    def test_sentence_piece_model(self) -> None:
        file = cached_file("google-t5/t5-small", "spiece.model")
        peer = SentencePieceProcessor(model_file=file)
        texts = prose() + sweep()
        ids = peer.encode(texts)
        self.assert_answers(file, [[text] for text in texts], ids)
        known = [[number for number in row if not peer.is_unknown(number)] for row in ids]
        self.assert_answers(file, known, [peer.decode(row) for row in known])

    def test_each_stage_on_every_character(self) -> None:
        """After it come bytes, with a space before each word, so the ids show all that it did."""
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        spell = pre_tokenizers.ByteLevel(add_prefix_space=True, use_regex=False)
        changes = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer")
        cuts = ("BertPreTokenizer", "Digits", "Whitespace", "WhitespaceSplit", "ByteLevel")
        decompose = normalizers.NFD().normalize_str
        texts = [
            *sweep(),
            *SENTENCES,
            " ".join(decompose(c) for c in CHARACTERS if decompose(c) != c),
        ]
        for stage in changes + cuts:
            with self.subTest(stage):
                peer = Tokenizer(models.BPE({c: i for i, c in enumerate(alphabet)}, []))
                steps = [getattr(pre_tokenizers, stage)()] if stage in cuts else []
                peer.pre_tokenizer = pre_tokenizers.Sequence([*steps, spell])
                if stage in changes:
                    peer.normalizer = getattr(normalizers, stage)()
                file = self.folder / "stage.json"
                peer.save(str(file))
                ids = [row.ids for row in peer.encode_batch_fast(texts)]
                self.assert_answers(file, [[text] for text in texts], ids)
