"""Trains tiny tokenizers, and records what transformers and SentencePiece make of some texts.

Usage: scripts/peers scripts/record/tiny_tokenizers.py
"""

import io
import json
import shutil
import tempfile
from pathlib import Path

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as splitters
from tokenizers.trainers import BpeTrainer, WordPieceTrainer
from transformers import AutoTokenizer, BertTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast

FOLDER = Path(__file__).resolve().parents[2] / "tests/tokenizers/recorded"
PROSE = [
    "The trainer reads the text, and the model learns the next token.",
    "It's 2024: we've trained 1,300 steps, and they don't diverge!",
    "Caf\u00e9 cr\u00e8me, na\u00efve Stra\u00dfe, \u00c5ngstr\u00f6m and se\u00f1or",
    "\u6a21\u578b\u5b66\u4e60\u6587\u672c\u3002\u304c\u304f\u3057\u3085\u3046 \ud559\uc2b5",
    "\u039f\u0394\u039f\u03a3 \u0130stanbul \u0422\u0435\u043a\u0441\u0442",
]
TEXTS = [
    *PROSE,
    "",
    " ",
    "  the  model \t learns\r\n\n the end  ",
    "the\u00a0next\u3000token\u2028the\u200btext\u180e the\u0085end\x00\x07\ufeff",
    "Cafe\u0301 a\u0323\u0307 a\u0307\u0323 \ufb01ne \uff21\uff22 \u00bd \u2460",
    "\U0001f600 the\U0001f469\u200d\U0001f4bb\u2764\ufe0f \U0001f1eb\U0001f1f7 \ufffd",
    "the <mask> token<|endoftext|>[MASK] the [mask] </s> <s>text",
    "Tensor tensors, a tensor. <rest>  the \u2581text",
    "the" * 40,
]
# So few rules keep the table that SentencePiece compiles small.
REPLACEMENTS = "9\t20\nA\t20\nD\t20\nA0\t20\n3000\t20\n65 301\tE9\nFB01\t66 69\nFF21\t41\n200B\t\n"


def trained_bpe(tokenizer: Tokenizer, special_tokens: list[str]) -> Tokenizer:
    alphabet = splitters.ByteLevel.alphabet()
    trainer = BpeTrainer(vocab_size=320, special_tokens=special_tokens, initial_alphabet=alphabet)
    tokenizer.train_from_iterator(PROSE, trainer)
    return tokenizer


def gpt2() -> GPT2Tokenizer:
    plain = Tokenizer(models.BPE())
    plain.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False)
    model = json.loads(trained_bpe(plain, ["<|endoftext|>"]).to_str())["model"]
    return GPT2Tokenizer(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]])


def bert() -> BertTokenizer:
    plain = Tokenizer(models.WordPiece())
    plain.normalizer = normalizers.BertNormalizer()
    plain.pre_tokenizer = splitters.BertPreTokenizer()
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    plain.train_from_iterator(
        PROSE, WordPieceTrainer(vocab_size=170, special_tokens=special_tokens)
    )
    return BertTokenizer(vocab=plain.get_vocab())


def roberta() -> PreTrainedTokenizerFast:
    """With a pattern of its own, and added tokens of every kind."""
    plain = Tokenizer(models.BPE(ignore_merges=True))
    plain.normalizer = normalizers.NFC()
    words = Regex(r"(?i:'s|'t|'ve)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+")
    plain.pre_tokenizer = splitters.Sequence(
        [splitters.Split(words, "isolated"), splitters.ByteLevel(use_regex=False)]
    )
    plain.decoder = decoders.ByteLevel()
    plain.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    trained_bpe(plain, ["<s>", "<pad>", "</s>"])
    plain.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    plain.add_tokens([AddedToken("tensor", single_word=True), AddedToken("<rest>", rstrip=True)])
    roles = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "mask_token": "<mask>"}
    return PreTrainedTokenizerFast(tokenizer_object=plain, **roles)


def characters() -> PreTrainedTokenizerFast:
    """BPE over characters, after the plain normalizers."""
    plain = Tokenizer(models.BPE(unk_token="[UNK]", fuse_unk=True))
    plain.normalizer = normalizers.Sequence(
        [normalizers.NFKD(), normalizers.Lowercase(), normalizers.StripAccents()]
    )
    plain.pre_tokenizer = splitters.Sequence([splitters.Whitespace(), splitters.Digits(True)])
    plain.train_from_iterator(PROSE, BpeTrainer(vocab_size=110, special_tokens=["[UNK]"]))
    plain.add_tokens(["Tensor"])
    return PreTrainedTokenizerFast(tokenizer_object=plain, unk_token="[UNK]")


def sentence_piece() -> bytes:
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write(REPLACEMENTS)
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(PROSE),
            model_writer=model,
            vocab_size=110,
            hard_vocab_limit=False,
            normalization_rule_tsv=rules.name,
            minloglevel=2,
        )
    proto = ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    return bytes(proto.SerializeToString())


def unigram(model: bytes) -> PreTrainedTokenizerFast:
    """A SentencePiece model, converted as T5's is."""
    proto = ModelProto.FromString(model)
    plain = Tokenizer(models.Unigram([(item.piece, item.score) for item in proto.pieces], 0))
    table = normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap)
    plain.normalizer = normalizers.Sequence([table, normalizers.Replace(Regex(" {2,}"), " ")])
    plain.pre_tokenizer = splitters.Metaspace()
    plain.decoder = decoders.Metaspace()
    plain.post_processor = processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B:1 </s>:1", special_tokens=[("</s>", 2)]
    )
    roles = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(tokenizer_object=plain, **roles)


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def record(name: str, made: PreTrainedTokenizerFast) -> dict[str, object]:
    made.save_pretrained(FOLDER / name)
    file = FOLDER / name / "tokenizer.json"
    file.write_text(compact(json.loads(file.read_text())))
    loaded = AutoTokenizer.from_pretrained(FOLDER / name)
    ids = [loaded.encode(text, add_special_tokens=False) for text in TEXTS]
    pair = loaded(*TEXTS[:2], return_token_type_ids=True)

    def first_id(*roles: str) -> int:
        found = (getattr(loaded, f"{role}_token_id") for role in roles)
        return next((number for number in found if number is not None), -1)

    return {
        "vocab_size": len(loaded),
        "special_ids": [
            *(first_id("bos", "cls"), first_id("eos", "sep")),
            *map(first_id, ("pad", "mask", "unk")),
        ],
        "ids": ids,
        "decoded": [loaded.decode(row, skip_special_tokens=True) for row in ids],
        "decoded_backwards": [loaded.decode(row[::-1], skip_special_tokens=True) for row in ids],
        "framed": loaded.encode(TEXTS[0]),
        "framed_pair": [pair["input_ids"], pair["token_type_ids"]],
    }


def record_sentence_piece(model: bytes) -> dict[str, object]:
    (FOLDER / "sentence_piece").mkdir()
    (FOLDER / "sentence_piece/tokenizer.model").write_bytes(model)
    loaded = sentencepiece.SentencePieceProcessor(model_proto=model)
    ids = loaded.encode(TEXTS)
    known = [[number for number in row if not loaded.is_unknown(number)] for row in ids]
    first = loaded.encode(TEXTS[0], add_bos=True, add_eos=True)
    second = loaded.encode(TEXTS[1], add_eos=True)
    return {
        "vocab_size": loaded.vocab_size(),
        "special_ids": [loaded.bos_id(), loaded.eos_id(), loaded.pad_id(), -1, loaded.unk_id()],
        "ids": ids,
        "decoded": [loaded.decode(row) for row in known],
        "decoded_backwards": [loaded.decode(row[::-1]) for row in known],
        "framed": first,
        "framed_pair": [first + second, [0] * len(first) + [1] * len(second)],
    }


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    model = sentence_piece()
    made = {make.__name__: make() for make in (gpt2, bert, roberta, characters)}
    results = {name: record(name, one) for name, one in {**made, "unigram": unigram(model)}.items()}
    results["sentence_piece"] = record_sentence_piece(model)
    (FOLDER / "results.json").write_text(compact({"texts": TEXTS, "tokenizers": results}))


if __name__ == "__main__":
    main()
