"""The published distilgpt2 and BERT compute what they do in transformers, and go back there.

They come from the real Hugging Face hub, so this test needs the network.
"""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from support import LOSS, SENTENCES, RunTest
from torch import Tensor
from transformers.utils import cached_file

GPT2 = "distilbert/distilgpt2"
BERT = "google-bert/bert-base-uncased"
STEPS, BATCH, LENGTH = 10, 2, 24
TEXTS = ["Short.", *SENTENCES][: STEPS * BATCH]
# Both sides would draw their own dropout.
NO_DROPOUT = {
    GPT2: {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0},
    BERT: {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
}
ADAMW: dict[str, Any] = {"lr": 2e-5, "eps": 1e-6, "weight_decay": 0.01}
PROMPTS = ("The capital of France is", "Once upon a time,", "def main():\n", "Größe 東京 😀 and")
NEW_TOKENS = 32
SMALL: dict[str, Any] = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": LENGTH}
# For what does not depend on the depth, which other comparisons cover.
SHALLOW: dict[str, Any] = {"num_hidden_layers": 1}


def fine_tuned_losses(model: hf.PreTrainedModel, samples: Mapping[str, Tensor]) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, **ADAMW)
    losses = []
    for start in range(0, STEPS * BATCH, BATCH):
        loss = model(**{name: rows[start : start + BATCH] for name, rows in samples.items()}).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def encode(tokenizer: hf.PreTrainedTokenizerBase, *texts: Sequence[str]) -> dict[str, Tensor]:
    return dict(
        tokenizer(
            *texts, max_length=LENGTH, padding="max_length", truncation=True, return_tensors="pt"
        )
    )


def causal_samples(
    tokenizer: hf.PreTrainedTokenizerBase, texts: Sequence[str]
) -> dict[str, Tensor]:
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    rows = encode(tokenizer, [text + tokenizer.eos_token for text in texts])
    return rows | {"labels": rows["input_ids"].where(rows["attention_mask"] == 1, -100)}


def lines_of_text(name: str, **more: object) -> dict[str, Any]:
    keys = {"datadir": "texts.txt", "line_by_line": True, "group_method": "truncate"}
    return {"lm": keys | rows_for(name) | more}


def new_model(config: Mapping[str, object]) -> dict[str, Any]:
    return {"pretrained_model_name": None, "use_pretrained": False, "model_config": config}


def pairs_of(task: str, name: str = BERT) -> dict[str, Any]:
    return {"glue": {"task": task, "datadir": "pairs.jsonl"} | rows_for(name)}


def rows_for(name: str) -> dict[str, Any]:
    return {"tokenizer_name": name, "max_seq_length": LENGTH, "shuffle": False}


class TransformersTest(RunTest):
    home: Path

    @classmethod
    def setUpClass(cls) -> None:
        # composer must download distilgpt2 itself, and find BERT in a cache of transformers.
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        bert = Path(cached_file(BERT, "model.safetensors")).parents[2]
        hub = cls.home / ".cache/huggingface/hub"
        hub.mkdir(parents=True)
        (hub / bert.name).symlink_to(bert)

    def setUp(self) -> None:
        super().setUp()
        self.allow_hub(self.home)
        self.write_texts(len(TEXTS))

    def write_texts(self, count: int) -> None:
        (self.folder / "texts.txt").write_text("\n".join(TEXTS[:count]), encoding="utf-8")

    def write_run(self, model: str, name: str, data: object, **keys: object) -> None:
        source = {"pretrained_model_name": name, "use_pretrained": True}
        run = {
            "run_name": "toy",
            "model": {model: source | {"model_config": NO_DROPOUT.get(name, {})} | keys},
            "train_dataset": data,
            "val_dataset": data,
            "optimizers": {"adamw": ADAMW},
            "max_duration": f"{STEPS}ba",
            "train_batch_size": BATCH,
            "eval_interval": "0ba",
            "seed": 5,
        }
        (self.folder / "run.yaml").write_text(json.dumps(run))

    def write_pairs(self, labels: Iterable[float]) -> tuple[list[str], list[str]]:
        firsts = [text[:15] for text in TEXTS]
        seconds = [f"It is [MASK]{' and so on' * (row % 4)}." for row in range(len(TEXTS))]
        records = (
            json.dumps({"sentence1": first, "sentence2": second, "label": label}) + "\n"
            for first, second, label in zip(firsts, seconds, labels, strict=True)
        )
        (self.folder / "pairs.jsonl").write_text("".join(records))
        return firsts, seconds

    def predict(self, *flags: str) -> Tensor:
        self.composer("predict", "-f", "run.yaml", "--output", "out.safetensors", *flags)
        [values] = load_file(self.folder / "out.safetensors").values()
        return values

    def predicted_texts(self) -> list[str]:
        """In the order in which `lm` serves them."""
        names = json.loads((self.folder / "out.names.json").read_text())["samples"]
        return [TEXTS[int(name.removeprefix("document "))] for name in names]

    def check_logits(
        self, ours: Tensor, model: hf.PreTrainedModel, samples: Mapping[str, Tensor]
    ) -> None:
        with torch.no_grad():
            theirs = model(**{name: samples[name] for name in samples if name != "labels"}).logits
        torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=2e-4)

    def train_and_save(self, *flags: str) -> None:
        self.train("--save_folder", "saved", "--save_weights_only=true", *flags)

    def check_losses(
        self, model: hf.PreTrainedModel, samples: Mapping[str, Tensor], *flags: str
    ) -> None:
        self.train_and_save(*flags)
        ours = [loss for _, loss in self.logged(LOSS)]
        torch.testing.assert_close(ours, fine_tuned_losses(model, samples), rtol=0, atol=1e-4)

    def export(
        self, auto_class: type[Any]
    ) -> tuple[hf.PreTrainedModel, hf.PreTrainedTokenizerBase]:
        """The model and tokenizer that transformers reads from the last checkpoint's export."""
        self.composer("export", "saved", "--output", "exported")
        folder = self.folder / "exported"
        model, faults = auto_class.from_pretrained(folder, output_loading_info=True)
        self.assertFalse(any(faults.values()), faults)
        self.assertEqual(model.config.architectures, [type(model).__name__])
        return model, hf.AutoTokenizer.from_pretrained(folder)

    def test_distilgpt2_gives_the_greedy_continuations(self) -> None:
        self.write_run("gpt2", GPT2, lines_of_text(GPT2), decoder={"max_decode_steps": NEW_TOKENS})
        flags = [word for prompt in PROMPTS for word in ("--prompt", prompt)]
        self.composer("predict", "-f", "run.yaml", "--output", "out.jsonl", *flags)
        records = map(json.loads, (self.folder / "out.jsonl").read_text().split("\n")[:-1])

        model = hf.AutoModelForCausalLM.from_pretrained(GPT2)
        tokenizer = hf.AutoTokenizer.from_pretrained(GPT2)
        for prompt, ours in zip(PROMPTS, records, strict=True):
            start = tokenizer(prompt, return_tensors="pt")
            [ids] = model.generate(**start, max_new_tokens=NEW_TOKENS, do_sample=False).tolist()
            self.assertEqual(ours["ids"], ids)
            self.assertEqual(ours["decoded"], tokenizer.decode(ids, skip_special_tokens=True))

    def test_distilgpt2_gives_the_logits_and_losses_and_is_exported(self) -> None:
        self.write_run("gpt2", GPT2, lines_of_text(GPT2))
        logits = self.predict()
        model = hf.AutoModelForCausalLM.from_pretrained(GPT2, **NO_DROPOUT[GPT2])
        samples = causal_samples(hf.AutoTokenizer.from_pretrained(GPT2), self.predicted_texts())
        self.check_logits(logits, model, samples)
        self.check_losses(model, samples)

        exported, tokenizer = self.export(hf.AutoModelForCausalLM)
        self.write_texts(BATCH)
        logits = self.predict("--load_path", "saved")
        self.check_logits(logits, exported, causal_samples(tokenizer, self.predicted_texts()))

    def check_exports_new_gpt2(self, tokenizer_name: str) -> hf.PreTrainedTokenizerBase:
        self.write_run("gpt2", "", lines_of_text(tokenizer_name), **new_model(SMALL))
        self.train("--save_folder", "saved", "--max_duration", "1ba")
        exported, tokenizer = self.export(hf.AutoModelForCausalLM)
        logits = self.predict("--load_path", "saved")
        self.check_logits(logits, exported, causal_samples(tokenizer, self.predicted_texts()))
        return tokenizer

    def test_a_new_gpt2_is_exported(self) -> None:
        self.write_texts(BATCH)
        self.check_exports_new_gpt2(GPT2)

    def test_a_gpt2_of_bytes_is_exported(self) -> None:
        tokenizer = self.check_exports_new_gpt2("bytes")
        text = "".join(map(chr, range(0x800))) + "".join(SENTENCES)
        ids = [4 + byte for byte in text.encode()]
        self.assertEqual(tokenizer.encode(text), ids)
        self.assertEqual(tokenizer.decode([1, *ids, 2, 0], skip_special_tokens=True), text)

    def test_a_classifier_of_bytes_is_exported(self) -> None:
        pairs = self.write_pairs(row % 2 for row in range(len(TEXTS)))
        sizes = SHALLOW | {"hidden_size": 24, "intermediate_size": 8, "initializer_range": 0.5}
        self.write_run("bert_classification", "", pairs_of("mrpc", "bytes"), **new_model(sizes))
        self.train_and_save()
        exported, tokenizer = self.export(hf.AutoModelForSequenceClassification)
        self.check_logits(self.predict("--load_path", "saved"), exported, encode(tokenizer, *pairs))

    def test_every_form_of_saved_weights_loads(self) -> None:
        # The weights survive the rounding to bf16, since they were rounded before.
        model = hf.GPT2LMHeadModel(hf.GPT2Config(**SMALL)).eval().bfloat16()
        model.save_pretrained(self.folder / "bf16")
        model.float().save_pretrained(self.folder / "shards", max_shard_size="10KB")
        model.config.save_pretrained(self.folder / "pickle")
        torch.save(model.state_dict(), self.folder / "pickle/pytorch_model.bin")

        self.write_texts(BATCH)
        tokenizer = hf.AutoTokenizer.from_pretrained(GPT2)
        for form in ("bf16", "shards", "pickle"):
            with self.subTest(form):
                self.write_run("gpt2", form, lines_of_text(GPT2))
                logits = self.predict()
                self.check_logits(logits, model, causal_samples(tokenizer, self.predicted_texts()))

    def test_masked_bert_gives_the_logits_and_is_exported(self) -> None:
        pairs = self.write_pairs([0] * len(TEXTS))
        self.write_run("bert", BERT, pairs_of("mrpc"))
        samples = encode(hf.AutoTokenizer.from_pretrained(BERT), *pairs)
        self.check_logits(self.predict(), hf.AutoModelForMaskedLM.from_pretrained(BERT), samples)

        masked = lines_of_text(BERT, use_masked_lm=True, mlm_probability=0.5)
        self.write_run("bert", BERT, masked, model_config=SHALLOW)
        self.train_and_save("--max_duration", "2ba")
        exported, tokenizer = self.export(hf.AutoModelForMaskedLM)
        self.write_run("bert", BERT, pairs_of("mrpc"), model_config=SHALLOW)
        self.check_logits(self.predict("--load_path", "saved"), exported, encode(tokenizer, *pairs))

    def check_fine_tunes_bert(self, task: str, labels: Tensor, outputs: int, **sizes: int) -> None:
        pairs = self.write_pairs(labels.tolist())
        config = NO_DROPOUT[BERT] | sizes
        self.write_run("bert_classification", BERT, pairs_of(task), model_config=config)
        torch.manual_seed(0)
        model = hf.AutoModelForSequenceClassification.from_pretrained(
            BERT, num_labels=outputs, **config
        )
        # Both sides would draw their own head.
        head = model.classifier.state_dict(prefix="classifier.")
        save_file(head, self.folder / "head.safetensors")
        samples = encode(hf.AutoTokenizer.from_pretrained(BERT), *pairs) | {"labels": labels}
        self.check_losses(model, samples, "--load_path", "head.safetensors")

        exported, tokenizer = self.export(hf.AutoModelForSequenceClassification)
        self.check_logits(self.predict("--load_path", "saved"), exported, encode(tokenizer, *pairs))

    def test_bert_classifier_gives_the_losses_and_is_exported(self) -> None:
        self.check_fine_tunes_bert("mrpc", torch.arange(len(TEXTS)) % 3 % 2, outputs=2)

    def test_bert_regressor_gives_the_losses_and_is_exported(self) -> None:
        self.check_fine_tunes_bert("stsb", torch.arange(len(TEXTS)) % 7 / 4, outputs=1, **SHALLOW)
