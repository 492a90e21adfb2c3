"""Writes the scripted modules that tests/models trains, and the results of eager PyTorch.

Usage: scripts/peers scripts/record/torchscript.py
"""

import io
import zipfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

OUTPUT = Path(__file__).resolve().parents[2] / "tests/models/scripts"
BATCH_SIZE = 4


class ConvNet(nn.Module):  # type: ignore[misc]
    """With a frozen parameter, tied weights, a rebound buffer and an argument with a default."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.features[0].bias.requires_grad_(False)
        self.first = nn.Linear(4, 4)
        self.second = nn.Linear(4, 4, bias=False)
        self.second.weight = self.first.weight
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(4, 3)
        self.scale: torch.Tensor
        self.register_buffer("scale", torch.ones(4))

    def forward(self, x: torch.Tensor, gain: float = 2.0) -> torch.Tensor:
        pooled = self.features(x).mean([2, 3])
        hidden = self.second(self.first(pooled * self.scale).tanh())
        if self.training:
            self.scale = 0.5 * self.scale + pooled.detach().mean(0)
        return gain * self.head(self.dropout(hidden))


class Small(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(3, 3)
        self.calls = 0


class TwoInputs(Small):
    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.fc(x * mask)


class TwoOutputs(Small):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.fc(x), x


class Counting(Small):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.calls += 1
        return self.fc(x) / self.calls


class CountingInTensor(Small):
    def __init__(self) -> None:
        super().__init__()
        self.count = torch.zeros(1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(x) / self.count.add_(1).clone()


class CountingInList(Small):
    def __init__(self) -> None:
        super().__init__()
        self.counts = [0]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.counts[0] += 1
        return self.fc(x) / self.counts[0]


def double(_module: nn.Module, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    return (2 * inputs[0],)


def write(name: str, archive: io.BytesIO) -> None:
    """Leaves out the records that hold the paths of Python's sources."""
    with zipfile.ZipFile(archive) as whole, zipfile.ZipFile(OUTPUT / name, "w") as kept:
        for record in whole.infolist():
            if not record.filename.endswith((".debug_pkl", "/model.json")):
                kept.writestr(record, whole.read(record))


def write_script(name: str, module: torch.jit.ScriptModule) -> None:
    archive = io.BytesIO()
    torch.jit.save(module, archive)
    write(name, archive)


def train(model: nn.Module) -> dict[str, torch.Tensor]:
    """Two epochs, in order."""
    inputs, labels = torch.randn(12, 3, 6, 6), torch.arange(12) % 3
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=0.01)
    losses = []
    for x, y in 2 * list(zip(inputs.split(BATCH_SIZE), labels.split(BATCH_SIZE), strict=True)):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    weights = {f"model.{name}": value.clone() for name, value in model.state_dict().items()}
    logits = model.eval()(inputs).detach()
    return weights | {"x": inputs, "y": labels, "losses": torch.stack(losses), "logits": logits}


if __name__ == "__main__":
    OUTPUT.mkdir(exist_ok=True)
    torch.manual_seed(0)
    convnet = ConvNet(dropout=0.0)
    # In evaluation mode, as people often save a model.
    write_script("convnet.pt", torch.jit.script(convnet.eval()))
    save_file(train(convnet.train()), OUTPUT / "convnet.safetensors")
    write_script("dropout.pt", torch.jit.script(ConvNet(dropout=0.5)))

    example = torch.ones(2, 3)
    plain = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.0))
    write_script("traced.pt", torch.jit.trace(plain, example))
    write_script("traced_norm.pt", torch.jit.trace(nn.BatchNorm1d(3).eval(), example))
    write_script("traced_dropout.pt", torch.jit.trace(nn.Dropout().eval(), example))
    write_script("frozen.pt", torch.jit.freeze(torch.jit.script(nn.Linear(3, 3).eval())))
    write_script("two_inputs.pt", torch.jit.script(TwoInputs()))
    write_script("two_outputs.pt", torch.jit.script(TwoOutputs()))
    write_script("counting.pt", torch.jit.script(Counting()))
    write_script("counting_in_tensor.pt", torch.jit.script(CountingInTensor()))
    write_script("counting_in_list.pt", torch.jit.script(CountingInList()))
    hooked = nn.Linear(3, 3)
    hooked.register_forward_pre_hook(double)
    write_script("hooked.pt", torch.jit.script(hooked))
    write_script("hooked_inside.pt", torch.jit.script(nn.Sequential(hooked)))
    exported = io.BytesIO()
    torch.export.save(torch.export.export(plain, (example,)), exported)
    write("exported.pt2", exported)
