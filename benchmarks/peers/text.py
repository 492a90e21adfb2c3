"""The workloads of text, on the models of transformers."""

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import GPT2Config, GPT2LMHeadModel

from peers.on_device import OnDevice
from peers.workload import Workload

# As in benchmarks/decode.cpp.
PROMPT_TOKENS = 16
NEW_TOKENS = 48


class TextWorkload(Workload):
    @property
    def config(self) -> GPT2Config:
        return GPT2Config(**self.hparams["model"]["gpt2"]["model_config"])

    def model(self) -> nn.Module:
        return GPT2LMHeadModel(self.config)

    def tuned_model(self) -> nn.Module:
        """With PyTorch's kernel for the GELU, which transformers otherwise spells out."""
        config = self.config
        config.activation_function = "gelu_pytorch_tanh"
        return GPT2LMHeadModel(config)

    def loader(self) -> DataLoader:
        unique = self.data["synthetic_num_unique_samples"]
        pool = torch.randint(self.config.vocab_size, (unique, self.data["max_seq_length"]))
        rows = [pool[index % unique] for index in range(self.batch_size * self.batches)]
        samples = [{"input_ids": row, "labels": row} for row in rows]
        return DataLoader(samples, batch_size=self.batch_size, shuffle=True)

    def loss(self, model: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        return model(**batch, use_cache=False).loss


class TextOnDevice(OnDevice, TextWorkload):
    pass


def transformers(workload: TextWorkload) -> None:
    """Each step is one greedy decoding of a batch, which no token ends early."""
    model = workload.model().eval()
    model.generation_config.eos_token_id = None
    prompts = torch.randint(model.config.vocab_size, (workload.batch_size, PROMPT_TOKENS))
    for _ in range(workload.batches):
        model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
        )
        workload.step_done()
