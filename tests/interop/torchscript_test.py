"""A Python class is scripted, trained by composer, and gets its weights back."""

import numpy as np
import torch
from safetensors.torch import load_file
from support import LOSS, RunTest
from torch import nn

RUN = """
run_name: toy
model: {torchscript: {path: net.pt}}
train_dataset: {arrays: {inputs: x.npy, targets: y.npy, shuffle: false}}
optimizers: {sgd: {lr: 0.1, momentum: 0.9}}
callbacks: {export_for_inference: {save_format: torchscript}}
save_folder: saved
max_duration: 2ep
train_batch_size: 4
num_threads: 1
"""


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU())
        self.rows = nn.LSTM(4, 5, batch_first=True)
        self.head = nn.Linear(5, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        states, _ = self.rows(self.features(x).mean(3).transpose(1, 2))
        return self.head(states[:, -1])


def train(net: Net, inputs: torch.Tensor, labels: torch.Tensor) -> list[float]:
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    losses = []
    for x, y in 2 * list(zip(inputs.split(4), labels.split(4), strict=True)):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


class TorchScriptTest(RunTest):
    def test_round_trip(self) -> None:
        torch.manual_seed(0)
        net, inputs, labels = Net(), torch.randn(12, 3, 8, 8), torch.arange(12) % 3
        torch.jit.script(net).save(self.folder / "net.pt")
        np.save(self.folder / "x.npy", inputs.numpy())
        np.save(self.folder / "y.npy", labels.numpy())
        (self.folder / "run.yaml").write_text(RUN)
        self.train()
        self.composer("export", "saved", "--output", "weights.safetensors")

        losses = [loss for _, loss in self.logged(LOSS)]
        torch.testing.assert_close(losses, train(net, inputs, labels), rtol=0, atol=1e-5)
        for name in ("weights.safetensors", "saved/latest/model.safetensors"):
            fresh = Net()
            fresh.load_state_dict(load_file(self.folder / name), strict=True)
            torch.testing.assert_close(fresh.state_dict(), net.state_dict(), rtol=0, atol=1e-5)
        exported = torch.jit.load(self.run_folder / "model.pt")
        torch.testing.assert_close(exported(inputs), net.eval()(inputs), rtol=0, atol=1e-5)
