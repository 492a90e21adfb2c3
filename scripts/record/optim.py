"""Records what PyTorch, Composer and torch_optimizer compute, for the tests in tests/optim.

Usage: scripts/peers scripts/record/optim.py
"""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import composer.optim
import torch
import torch_optimizer
from composer.core import Time, Timestamp

Settings = dict[str, Any]

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "optim" / "recorded"

OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "decoupled_sgdw": composer.optim.DecoupledSGDW,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "decoupled_adamw": composer.optim.DecoupledAdamW,
    "radam": torch_optimizer.RAdam,
    "rmsprop": torch.optim.RMSprop,
}
SGD_OPTIONS: list[Settings] = [
    {"lr": 0.1},
    {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.05},
    {"lr": 0.1, "momentum": 0.8, "dampening": 0.3},
    {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.05, "nesterov": True},
]
ADAM_TUNED: Settings = {"lr": 0.05, "betas": [0.8, 0.7], "eps": 0.01, "weight_decay": 0.05}
ADAM_OPTIONS: list[Settings] = [{}, ADAM_TUNED, {**ADAM_TUNED, "amsgrad": True}]
GROUPED: Settings = {
    "lr": 0.05,
    "weight_decay": 0.05,
    "param_groups": [{"match": ["bias"], "lr": 0.2, "weight_decay": 0.01}],
}
OPTIMIZER_OPTIONS: dict[str, list[Settings]] = {
    "sgd": SGD_OPTIONS,
    "decoupled_sgdw": [*SGD_OPTIONS, GROUPED],
    "adam": ADAM_OPTIONS,
    "adamw": [*ADAM_OPTIONS, GROUPED],
    "decoupled_adamw": ADAM_OPTIONS,
    "muon": [
        {},
        {"lr": 0.02, "momentum": 0.8, "nesterov": False, "adamw_lr_ratio": 0.5},
        {"lr": 0.02, "ns_steps": 3, "adjust_lr_fn": "match_rms_adamw", "weight_decay": 0.01},
    ],
    "radam": [{}, ADAM_TUNED, {"lr": 0.05, "weight_decay": 0.05}],
    "rmsprop": [
        {},
        {"alpha": 0.9, "eps": 0.01, "weight_decay": 0.05},
        {"momentum": 0.9},
        {"alpha": 0.9, "centered": True},
        {"alpha": 0.9, "momentum": 0.8, "centered": True},
    ],
}
STEPS = 12
STEPS_WITHOUT_BIAS_GRADIENT = (0, 5)

SCHEDULERS = {
    "step": composer.optim.StepScheduler,
    "multistep": composer.optim.MultiStepScheduler,
    "exponential": composer.optim.ExponentialScheduler,
    "constant": composer.optim.ConstantScheduler,
    "linear_decay": composer.optim.LinearScheduler,
    "cosine_decay": composer.optim.CosineAnnealingScheduler,
    "cosine_warmrestart": composer.optim.CosineAnnealingWarmRestartsScheduler,
    "polynomial": composer.optim.PolynomialScheduler,
    "multistep_with_warmup": composer.optim.MultiStepWithWarmupScheduler,
    "constant_with_warmup": composer.optim.ConstantWithWarmupScheduler,
    "linear_decay_with_warmup": composer.optim.LinearWithWarmupScheduler,
    "cosine_decay_with_warmup": composer.optim.CosineAnnealingWithWarmupScheduler,
    "polynomial_with_warmup": composer.optim.PolynomialWithWarmupScheduler,
}
# None has scale_warmup: Composer ends a scaled warmup at the unscaled time, and we do not.
SCHEDULER_OPTIONS: dict[str, list[Settings]] = {
    "step": [{"step_size": "1ep"}, {"step_size": "20sp", "gamma": 0.5}],
    "multistep": [{"milestones": ["1ep", "0.8dur", "50sp"], "gamma": 0.5}],
    "exponential": [{"gamma": 0.5}, {"gamma": 0.9, "decay_period": "100tok"}],
    "constant": [{}, {"alpha": 0.3, "t_max": "2ep"}],
    "linear_decay": [{}, {"alpha_i": 0.9, "alpha_f": 0.2, "t_max": "7ba"}],
    "cosine_decay": [{}, {"t_max": "0.6dur", "alpha_f": 0.1}],
    "cosine_warmrestart": [
        {"t_0": "1ep"},
        {"t_0": "3ba", "t_mult": 1.5, "alpha_f": 0.1},
        {"t_0": "2ep", "t_mult": 0.8},
    ],
    "polynomial": [{"power": 0.9}, {"power": 3, "t_max": "2ep", "alpha_f": 0.2}],
    "multistep_with_warmup": [{"t_warmup": "1ep", "milestones": ["2ba", "2ep"]}],
    "constant_with_warmup": [{"t_warmup": "3ba"}, {"t_warmup": "0.25dur", "alpha": 0.5}],
    "linear_decay_with_warmup": [
        {"t_warmup": "1ep"},
        {"t_warmup": "0.3dur", "alpha_i": 0.8, "alpha_f": 0.1, "t_max": "20ba"},
    ],
    "cosine_decay_with_warmup": [
        {"t_warmup": "1ep"},
        {"t_warmup": "16sp", "t_max": "80sp", "alpha_f": 0.1},
        {"t_warmup": "8ba", "t_max": "1dur"},
    ],
    "polynomial_with_warmup": [
        {"t_warmup": "2ba"},
        {"t_warmup": "1ep", "power": 0.5, "alpha_f": 0.1},
    ],
}
EPOCHS = 4
RATIOS = (1.0, 0.5)
BATCHES_PER_EPOCH = 4
SAMPLES_PER_BATCH = 8
TOKENS_PER_BATCH = 64


def rounded(values: list[float]) -> list[float]:
    return [float(f"{value:.9g}") for value in values]


def optimizers_for(
    name: str, options: Settings, weight: torch.Tensor, bias: torch.Tensor
) -> list[torch.optim.Optimizer]:
    settings = dict(options)
    if name == "muon":
        ratio = settings.pop("adamw_lr_ratio", 1)
        muon = torch.optim.Muon([weight], **settings)
        lr, decay = muon.defaults["lr"] * ratio, muon.defaults["weight_decay"]
        return [muon, torch.optim.AdamW([bias], lr, betas=(0.9, 0.95), weight_decay=decay)]
    bias_rates = dict(settings.pop("param_groups", [{}])[0])
    bias_rates.pop("match", None)
    return [OPTIMIZERS[name]([{"params": [weight]}, {"params": [bias], **bias_rates}], **settings)]


def train(name: str, options: Settings) -> list[float]:
    """Pulls the weights towards a moving target, under a linear decay of the rate."""
    start = torch.linspace(-1, 2, 8, dtype=torch.float32)
    weight = start[:6].view(3, 2).clone().requires_grad_()
    bias = start[6:].clone().requires_grad_()
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / STEPS)
        for optimizer in optimizers_for(name, options, weight, bias)
    ]
    for step in range(STEPS):
        target = 2 * torch.cos(torch.arange(8.0) + step)
        gradient = torch.cat([weight.flatten(), bias]).detach() - target
        weight.grad = gradient[:6].view(3, 2)
        bias.grad = None if step in STEPS_WITHOUT_BIAS_GRADIENT else gradient[6:]
        for schedule in schedules:
            # RAdam keeps step sizes by step number, which goes stale when a parameter misses one.
            for group in schedule.optimizer.param_groups:
                group["buffer"] = [[None] * 3 for _ in range(10)]
            # PyTorch's Muon orthogonalises in bf16, and ours in fp32 on a CPU.
            with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
                schedule.optimizer.step()
            schedule.step()
    return rounded(torch.cat([weight.flatten(), bias]).tolist())


def multipliers(name: str, options: Settings, ratio: float) -> list[float]:
    epochs = int(EPOCHS * ratio)
    scheduler = SCHEDULERS[name](**options)
    values = []
    for batch in range(epochs * BATCHES_PER_EPOCH):
        now = Timestamp(
            epoch=batch // BATCHES_PER_EPOCH,
            batch=batch,
            sample=batch * SAMPLES_PER_BATCH,
            token=batch * TOKENS_PER_BATCH,
        )
        state = SimpleNamespace(
            max_duration=Time.from_epoch(epochs),
            dataloader_len=Time.from_batch(BATCHES_PER_EPOCH),
            timestamp=now,
        )
        values.append(scheduler(state, ratio))
    return rounded(values)


def write(name: str, cases: list[Settings]) -> None:
    lines = ",\n".join(json.dumps(case) for case in cases)
    (FOLDER / name).write_text(f"[\n{lines}\n]\n")


def main() -> None:
    write(
        "optimizers.json",
        [
            {"config": {"optimizer": {name: options}}, "weights": train(name, options)}
            for name, variants in OPTIMIZER_OPTIONS.items()
            for options in variants
        ],
    )
    write(
        "schedulers.json",
        [
            {
                "config": {"scheduler": {name: options}},
                "ratio": ratio,
                "multipliers": multipliers(name, options, ratio),
            }
            for name, variants in SCHEDULER_OPTIONS.items()
            for options in variants
            for ratio in RATIOS
        ],
    )


if __name__ == "__main__":
    main()
