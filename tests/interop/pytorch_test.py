"""Weights travel from a checkpoint into the PyTorch twin, and from the twin into a run."""

import json

import torch
from safetensors.torch import load_file
from support import RUN, RunTest

from peers import models

MODELS = (
    {"mlp": {"hidden_sizes": [16]}},
    {"resnet_cifar": {"model_name": "resnet_20"}},
    {"resnet": {"model_name": "resnet18"}},
)


class PyTorchTest(RunTest):
    def exported(self, folder: str, *flags: str) -> dict[str, torch.Tensor]:
        self.train("--save_folder", folder, "--max_duration", "1ba", *flags)
        self.composer("export", folder, "--output", f"{folder}.safetensors")
        return load_file(self.folder / f"{folder}.safetensors")

    def test_weights_travel_both_ways(self) -> None:
        for choice in MODELS:
            [name] = choice
            with self.subTest(name):
                run = RUN.replace("{mlp: {hidden_sizes: [16]}}", json.dumps(choice))
                (self.folder / "run.yaml").write_text(run)
                twin = models.build(choice, [3, 8, 8], classes=3)
                theirs = {key: value.clone() for key, value in twin.named_parameters()}
                torch.save(twin.state_dict(), self.folder / "twin.pt")

                loading = ("--load_path", "twin.pt", "--load_strict_model_weights", "--lr", "0")
                twin.load_state_dict(self.exported(f"{name}-untrained", *loading), strict=True)
                torch.testing.assert_close(dict(twin.named_parameters()), theirs, rtol=0, atol=0)

                twin.load_state_dict(self.exported(name), strict=True)
                for key, value in twin.named_parameters():
                    self.assertFalse(value.equal(theirs[key]), key)
