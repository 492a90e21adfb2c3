"""Records what transformers decodes with a tiny GPT-2, and an encoder-decoder's loss and gradients.

Usage: scripts/peers scripts/record/sequence_tasks.py
"""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Model, GPT2PreTrainedModel

OUTPUT = Path(__file__).resolve().parents[2] / "tests/tasks/recorded.safetensors"
VOCABULARY = 11
EOS = 7
PROMPTS = [[1], [4, 9, 3, 7, 5], [6, 2, 8], [10, 10], [3, 5, 7, 9, 4, 6, 8], [9], [7, 1], [5, 4, 3]]
SEARCHES: dict[str, dict[str, Any]] = {
    "greedy": {},
    "beams": {"num_beams": 3},
    "short_beams": {"num_beams": 4, "length_penalty": 0.0},
    "long_beams": {"num_beams": 2, "length_penalty": 2.0},
}


def build(kind: type[GPT2PreTrainedModel], **more: bool) -> GPT2PreTrainedModel:
    sizes = {"n_positions": 16, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_inner": 12}
    model = kind(
        GPT2Config(vocab_size=VOCABULARY, bos_token_id=1, eos_token_id=EOS, **sizes, **more)
    )
    # Large weights, so that the likeliest token depends on all those before it.
    for name, parameter in model.named_parameters():
        is_gain = "ln_" in name and name.endswith("weight")
        deviation = 0.2 if "ln_" in name or "bias" in name else 0.6
        torch.nn.init.normal_(parameter, float(is_gain), deviation)
    return model.eval()


def padded(rows: list[list[int]], side: str) -> Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, -1, side)


def named(prefix: str, model: torch.nn.Module) -> dict[str, Tensor]:
    return {prefix + name: value for name, value in model.state_dict().items()}


def continuations() -> dict[str, Tensor]:
    model = build(GPT2LMHeadModel)
    ids = padded(PROMPTS, "left")
    recorded = {**named("lm/", model.transformer), "prompts": padded(PROMPTS, "right")}
    for name, settings in SEARCHES.items():
        whole = model.generate(
            ids.clamp_min(0), attention_mask=ids >= 0, max_new_tokens=8, pad_token_id=0, **settings
        )
        rows = whole[:, ids.size(1) :].tolist()
        rows = [row[: row.index(EOS) + 1] if EOS in row else row for row in rows]
        recorded[name] = padded(rows, "right")
        print(name, rows)
    recorded["prompt_logits"] = model(recorded["prompts"].clamp_min(0)).logits
    return recorded


def translation() -> dict[str, Tensor]:
    encoder = build(GPT2Model)
    decoder = build(GPT2Model, add_cross_attention=True)
    source = torch.randint(3, VOCABULARY, (3, 5))
    real = torch.arange(5) < torch.tensor([[5], [2], [4]])
    ids = torch.randint(3, VOCABULARY, (3, 4))
    labels = torch.randint(2, VOCABULARY, (3, 4))
    weights = torch.tensor([[1, 1, 0, 0], [1, 0.5, 2, 1], [0, 1, 1, 0]])

    # A mask of four dimensions takes the place of the causal one.
    mask = torch.zeros(3, 1, 5, 5).masked_fill(~real[:, None, None], -torch.inf)
    memory = encoder(source, attention_mask=mask).last_hidden_state
    hidden = decoder(ids, encoder_hidden_states=memory, encoder_attention_mask=real)
    logits = hidden.last_hidden_state @ decoder.wte.weight.T
    shares = torch.full_like(logits, 0.1 / (VOCABULARY - 1)).scatter(2, labels[..., None], 0.9)
    entropies = -(shares * logits.log_softmax(2)).sum(2)
    ((entropies * weights).sum() / weights.sum()).backward()
    return {
        **named("pair/encoder.", encoder),
        **named("pair/decoder.", decoder),
        "batch/src.ids": source,
        "batch/src.paddings": (~real).float(),
        "batch/tgt.ids": ids,
        "batch/tgt.labels": labels,
        "batch/tgt.weights": weights,
        "logits": logits,
        "smoothed_xent": entropies,
        # Between them, these two depend on every layer.
        "gradients/encoder.wte.weight": encoder.wte.weight.grad,
        "gradients/decoder.wte.weight": decoder.wte.weight.grad,
    }


if __name__ == "__main__":
    torch.manual_seed(4)
    tensors = {**continuations(), **translation()}
    save_file({name: value.detach().contiguous() for name, value in tensors.items()}, OUTPUT)
