"""Saves a tiny GPT-2 and BERT as transformers does, and records what it computes with them.

Usage: scripts/peers scripts/record/transformer_twins.py
"""

from pathlib import Path
from typing import Any

import torch
import transformers as hf
from composer.algorithms.alibi.attention_surgery_functions.utils import register_alibi
from composer.algorithms.gated_linear_units.gated_linear_unit_layers import BERTGatedFFOutput
from safetensors.torch import save_file
from torch import Tensor, nn
from torchmetrics import functional as metrics

OUTPUT = Path(__file__).resolve().parents[2] / "tests/models/transformers"
VOCABULARY, WIDTH, HIDDEN, LENGTH = 13, 12, 10, 6
# No power of two, so that ALiBi's slopes come from both of its series.
HEADS = 6
STEPS, BATCH = 10, 3
POSITIONS, NEW_TOKENS = 14, 8
# The first rows, whose logits are recorded.
SHOWN = 4
Tensors = dict[str, Tensor]


def shake(module: nn.Module) -> None:
    """Large weights, and biases that are not zero, so that every mistake shows."""
    for name, parameter in module.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        parameter.data.normal_(float(is_gain), 0.2 if parameter.dim() == 1 else 0.4)


def save_models() -> None:
    sizes: dict[str, Any] = {
        "vocab_size": VOCABULARY,
        "max_position_embeddings": POSITIONS,
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": HEADS,
    }
    gpt2 = hf.GPT2Config(**sizes, n_inner=HIDDEN, bos_token_id=1, eos_token_id=5)
    gpt2.resid_pdrop = gpt2.embd_pdrop = gpt2.attn_pdrop = 0.0
    bert = hf.BertConfig(**sizes, intermediate_size=HIDDEN)
    bert.hidden_dropout_prob = bert.attention_probs_dropout_prob = 0.0
    # The classes that the published models were saved from.
    for name, model in {"gpt2": hf.GPT2Model(gpt2), "bert": hf.BertForPreTraining(bert)}.items():
        shake(model)
        model.save_pretrained(OUTPUT / name)


def make_samples() -> Tensors:
    shape = (STEPS * BATCH, LENGTH)
    lengths = torch.randint(2, LENGTH + 1, (shape[0], 1))
    real = torch.arange(LENGTH) < lengths
    ids = torch.randint(1, VOCABULARY, shape) * real
    masked = real & (torch.rand(shape) < 0.4)
    masked[:, 1] = True
    return {
        "input_ids": ids,
        "attention_mask": real.long(),
        "token_type_ids": (real & (torch.arange(LENGTH) >= lengths // 2)).long(),
        "gpt2/labels": ids.masked_fill(~real, -100),
        "bert/labels": torch.randint(VOCABULARY, shape).masked_fill(~masked, -100),
        "pairs/labels": torch.randint(2, shape[:1]),
        "classes/labels": torch.randint(3, shape[:1]),
        # With ties, as STS-B has them.
        "scores/labels": torch.randint(11, shape[:1]) / 2,
    }


def inputs(model: hf.PreTrainedModel, samples: Tensors, rows: slice) -> Tensors:
    names = ["input_ids", "attention_mask"]
    if model.config.model_type == "bert":
        names.append("token_type_ids")
    return {name: samples[name][rows] for name in names}


def shown_logits(model: hf.PreTrainedModel, samples: Tensors, **other: Tensor) -> Tensor:
    return model(**inputs(model, samples, slice(SHOWN)) | other).logits


def scores(task: str, logits: Tensor, labels: Tensor, loss: Tensor) -> Tensors:
    if task == "gpt2":
        return {"HFCrossEntropy": loss, "Perplexity": loss.exp()}
    if task == "scores":
        spearman = metrics.spearman_corrcoef(logits.squeeze(1), labels)
        return {"MeanSquaredError": loss, "SpearmanCorrCoef": spearman}
    guesses = logits.argmax(-1)
    accuracy = (guesses == labels)[labels >= 0].float().mean()
    if task == "bert":
        return {"LanguageCrossEntropy": loss, "MaskedAccuracy": accuracy}
    matthews = metrics.matthews_corrcoef(guesses, labels, "multiclass", num_classes=logits.size(1))
    found = {"Accuracy": accuracy, "MatthewsCorrCoef": matthews}
    if task == "pairs":
        found["BinaryF1Score"] = metrics.f1_score(guesses, labels, "binary")
    return found


def fine_tune(task: str, model: hf.PreTrainedModel, samples: Tensors) -> Tensors:
    labels = samples[f"{task}/labels"]
    recorded = {"logits": shown_logits(model, samples)}
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, eps=1e-4, weight_decay=0.1)
    losses = []
    for step in range(STEPS):
        rows = slice(step * BATCH, (step + 1) * BATCH)
        losses.append(model(**inputs(model, samples, rows), labels=labels[rows]).loss)
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    recorded["losses"] = torch.stack(losses)
    last = model(**inputs(model, samples, slice(None)), labels=labels)
    found = scores(task, last.logits.detach(), labels, last.loss.detach())
    recorded |= {f"scores/{name}": value for name, value in found.items()}
    return {f"{task}/{name}": value for name, value in recorded.items()}


def load(family: str, **config: object) -> hf.PreTrainedModel:
    kind = hf.GPT2LMHeadModel if family == "gpt2" else hf.BertForMaskedLM
    return kind.from_pretrained(OUTPUT / family, attn_implementation="eager", **config)


def continuations(samples: Tensors) -> Tensor:
    """What greedily follows each row's real tokens. After the row's end come -1s."""
    model = load("gpt2")
    found = torch.full((STEPS * BATCH, NEW_TOKENS), -1)
    for row, ids, real in zip(found, samples["input_ids"], samples["attention_mask"], strict=True):
        prompt = ids[None, real.bool()]
        whole = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=NEW_TOKENS,
            pad_token_id=0,
        )
        new = whole[0, prompt.size(1) :]
        row[: len(new)] = new
    return found


def classify(task: str, labels: int, samples: Tensors) -> Tensors:
    model = hf.BertForSequenceClassification.from_pretrained(OUTPUT / "bert", num_labels=labels)
    shake(model.classifier)
    head = model.classifier.state_dict(prefix=f"{task}/new/classifier.")
    return {name: value.clone() for name, value in head.items()} | fine_tune(task, model, samples)


def with_alibi(family: str, samples: Tensors) -> Tensor:
    """Composer's surgery does not fit this transformers, so its biases go in as the mask."""
    model = load(family)
    causal = family == "gpt2"
    positions = model.transformer.wpe if causal else model.bert.embeddings.position_embeddings
    positions.weight.data.zero_()
    bias = register_alibi(nn.Linear(1, 1), HEADS, LENGTH, causal).alibi
    visible = samples["attention_mask"][:SHOWN, None, None].bool()
    if causal:
        visible = visible & torch.ones(LENGTH, LENGTH).tril().bool()
    return shown_logits(model, samples, attention_mask=torch.where(visible, bias, -torch.inf))


def with_gates(samples: Tensors) -> Tensors:
    model = load("bert")
    for layer in model.bert.encoder.layer:
        layer.intermediate = nn.Identity()
        layer.output = BERTGatedFFOutput(WIDTH, HIDDEN, 0, nn.SiLU(), 1e-12, gated_layer_bias=True)
        shake(layer.output)
    new = {
        f"gated/new/bert.encoder.layer.{i}.output.{name}": value
        for i, layer in enumerate(model.bert.encoder.layer)
        for name, value in layer.output.state_dict().items()
    }
    return new | {"gated/logits": shown_logits(model, samples)}


def record() -> Tensors:
    samples = make_samples()
    other_gpt2 = load(
        "gpt2",
        scale_attn_weights=False,
        scale_attn_by_inverse_layer_idx=True,
        activation_function="relu",
        layer_norm_epsilon=0.1,
    )
    other_bert = load("bert", hidden_act="gelu_new", layer_norm_eps=0.1, num_attention_heads=2)
    return {
        **samples,
        **fine_tune("gpt2", load("gpt2"), samples),
        **fine_tune("bert", load("bert"), samples),
        **classify("pairs", 2, samples),
        **classify("classes", 3, samples),
        **classify("scores", 1, samples),
        **with_gates(samples),
        "gpt2/continuations": continuations(samples),
        "gpt2/other_logits": shown_logits(other_gpt2, samples),
        "bert/other_logits": shown_logits(other_bert, samples),
        "gpt2/alibi_logits": with_alibi("gpt2", samples),
        "bert/alibi_logits": with_alibi("bert", samples),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    save_models()
    tensors = {name: value.detach().contiguous() for name, value in record().items()}
    save_file(tensors, OUTPUT / "recorded.safetensors")
