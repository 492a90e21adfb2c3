"""Records one SGD step of each recommender and its outputs after it, and the values of its metrics.

The models are TorchRec's DLRM, and twins of masknet and twhin in plain PyTorch.

Usage: scripts/peers scripts/record/recommenders.py
"""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits
from torchmetrics.functional.classification import binary_auroc
from torchmetrics.functional.retrieval import retrieval_hit_rate, retrieval_reciprocal_rank
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM

OUTPUT = Path(__file__).resolve().parents[2] / "tests/recommenders/models.safetensors"
ROWS = {"user": 7, "item": 9}
WIDTH, SAMPLES, DENSE, BINARY, LR = 4, 8, 3, 2, 0.5

Tensors = dict[str, Tensor]


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": value.detach().clone() for name, value in tensors.items()}


def tables() -> EmbeddingBagCollection:
    return EmbeddingBagCollection(
        [
            EmbeddingBagConfig(
                name=name, num_embeddings=rows, embedding_dim=WIDTH, feature_names=[name]
            )
            for name, rows in ROWS.items()
        ]
    )


def examples(tasks: int) -> Tensors:
    lengths = torch.randint(3, (len(ROWS), SAMPLES))
    ids = [torch.randint(rows, (int(lengths[i].sum()),)) for i, rows in enumerate(ROWS.values())]
    return {
        "dense": torch.randn(SAMPLES, DENSE),
        "ids": torch.cat(ids),
        "lengths": lengths.flatten(),
        "labels": torch.randint(2, (SAMPLES, tasks)).float(),
        "weights": 3 * torch.rand(SAMPLES),
    }


def sparse(batch: Tensors) -> KeyedJaggedTensor:
    return KeyedJaggedTensor(list(ROWS), batch["ids"], lengths=batch["lengths"])


def weighted_loss(logits: Tensor, batch: Tensors, pos_weight: Tensor | None = None) -> Tensor:
    return binary_cross_entropy_with_logits(
        logits, batch["labels"], batch["weights"].unsqueeze(1), pos_weight=pos_weight
    )


def one_step(
    model: nn.Module, batch: Tensors, loss: Callable[[], Tensor], outputs: Callable[[], Tensors]
) -> Tensors:
    recorded = under("batch", batch) | under("start", model.state_dict())
    value = loss()
    value.backward()
    torch.optim.SGD(model.parameters(), LR).step()
    model.eval()
    recorded |= under("end", model.state_dict()) | under("outputs", outputs())
    return recorded | {"loss": value.detach()}


def dlrm() -> Tensors:
    model = DLRM(tables(), DENSE, [6, WIDTH], [8, 5, 1])
    batch = examples(1)

    def logits() -> Tensor:
        return model(batch["dense"], sparse(batch))

    return one_step(
        model,
        batch,
        lambda: weighted_loss(logits(), batch),
        lambda: {"logits": logits(), "probabilities": logits().sigmoid()},
    )


class MaskBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, inputs: int, hidden: int, outputs: int, norm: bool) -> None:
        super().__init__()
        self.input_norm = nn.LayerNorm(width) if norm else nn.Identity()
        self.mask = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.hidden = nn.Linear(width, outputs)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, h: Tensor, x: Tensor) -> Tensor:
        return self.norm(self.hidden(self.input_norm(h) * self.mask(x)))


class Backbone(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, parallel: bool) -> None:
        super().__init__()
        self.parallel = parallel
        first = MaskBlock(inputs, inputs, 3, 5, norm=True)
        second = MaskBlock(inputs if parallel else 5, inputs, inputs // 2, 4, norm=False)
        self.blocks = nn.ModuleList([first, second])
        self.mlp = nn.Sequential(nn.Linear(9 if parallel else 4, 6), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.blocks
        h = first(x, x)
        return self.mlp(torch.cat([h, second(x, x)], 1) if self.parallel else second(h, x))


class MaskNet(nn.Module):  # type: ignore[misc]
    def __init__(self, sharing: str, parallel: bool) -> None:
        super().__init__()
        self.sharing = sharing
        self.input_norm = nn.ModuleDict(
            {
                "batch_norm": nn.BatchNorm1d(DENSE, momentum=0.01),
                "layer_norm": nn.LayerNorm(DENSE + BINARY),
            }
        )
        self.embeddings = tables()
        inputs = DENSE + BINARY + len(ROWS) * WIDTH
        if sharing != "share_none":
            self.backbone = Backbone(inputs, parallel)
        seen = {"share_none": inputs, "share_all": 6, "share_partial": inputs + 6}[sharing]
        fav = nn.Sequential(nn.Linear(seen, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(3, 1))
        fav[1].requires_grad_(sharing != "share_all")
        self.towers = nn.ModuleDict({"is__fav": fav, "reply": nn.Sequential(nn.Linear(seen, 1))})

    def forward(self, batch: Tensors) -> Tensor:
        x = torch.where(batch["dense"].isfinite(), batch["dense"], 0)
        x = self.input_norm["batch_norm"](x.sign() * x.abs().log1p()).clamp(-5, 5)
        x = self.input_norm["layer_norm"](torch.cat([x, batch["binary"]], 1))
        x = torch.cat([x, self.embeddings(sparse(batch)).values()], 1)
        if self.sharing == "share_all":
            x = self.backbone(x)
        elif self.sharing == "share_partial":
            x = torch.cat([x, self.backbone(x)], 1)
        return torch.cat([tower(x) for tower in self.towers.values()], 1)


def masknet(sharing: str, parallel: bool) -> Tensors:
    model = MaskNet(sharing, parallel)
    batch = examples(2) | {"binary": torch.randint(2, (SAMPLES, BINARY)).float()}
    batch["dense"][:3, 0] = torch.tensor([torch.nan, -torch.inf, -1e9])

    def outputs() -> Tensors:
        p = model(batch).sigmoid()
        r = torch.tensor([0.1 / 0.5, 1])
        calibrated = p * r / (1 - p + p * r)
        return {
            "logits": model(batch),
            "probabilities": p,
            "calibrated_probabilities": calibrated,
            "score": calibrated @ torch.tensor([1.0, -4.0]),
        }

    pos_weight = torch.tensor([1.0, 3.0])
    return one_step(model, batch, lambda: weighted_loss(model(batch), batch, pos_weight), outputs)


def twhin() -> Tensors:
    """Each relation has 1, 2 or 3 edges, so 6 negatives use them evenly, whatever the shuffle."""
    negatives = 6
    relations = [("user", "item"), ("user", "user"), ("item", "item"), ("item", "user")]
    batch = {
        "lhs": torch.tensor([0, 8, 3, 6, 0, 2]),
        "rel": torch.tensor([1, 3, 0, 1, 0, 0]),
        "rhs": torch.tensor([5, 1, 8, 0, 2, 8]),
    }
    edges = torch.stack(list(batch.values()), 1).tolist()
    model = nn.Module()
    model.embeddings = tables()
    model.translations = nn.Parameter(torch.rand(len(relations), WIDTH))

    def logit(lhs: int, rel: int, rhs: int) -> Tensor:
        left, right = (model.embeddings.embedding_bags[end].weight for end in relations[rel])
        return left[lhs] @ (right[rhs] + model.translations[rel])

    def loss() -> Tensor:
        terms = []
        for lhs, rel, rhs in edges:
            terms.append((logit(lhs, rel, rhs), 1.0, 1.0))
            alike = [edge for edge in edges if edge[1] == rel]
            for other_lhs, _, other_rhs in (alike * negatives)[:negatives]:
                terms.append((logit(other_lhs, rel, rhs), 0.0, 1 / (2 * negatives)))
                terms.append((logit(lhs, rel, other_rhs), 0.0, 1 / (2 * negatives)))
        logits, labels, weights = zip(*terms, strict=True)
        return binary_cross_entropy_with_logits(
            torch.stack(logits), torch.tensor(labels), torch.tensor(weights)
        )

    def outputs() -> Tensors:
        logits = torch.stack([logit(*edge) for edge in edges])
        return {"logits": logits, "probabilities": logits.sigmoid()}

    def query(lhs: int, rel: int, rhs: int) -> tuple[Tensor, Tensor]:
        rows = range(ROWS[relations[rel][1]])
        scores = torch.stack([logit(lhs, rel, row) for row in rows]).detach().sigmoid()
        return scores, torch.tensor([row == rhs for row in rows])

    recorded = one_step(model, batch, loss, outputs)
    queries = [query(*edge) for edge in edges]
    scores = {
        "MRR": [retrieval_reciprocal_rank(*it) for it in queries],
        "HitsAt3": [retrieval_hit_rate(*it, top_k=3) for it in queries],
    }
    return recorded | under("scores", {name: torch.stack(it).mean() for name, it in scores.items()})


def metrics() -> Tensors:
    """Logits with many ties, and weights that torchmetrics can take as repeats."""
    logits = (2 * torch.randn(60, 2)).round() / 2
    labels = torch.bernoulli((2 * logits - 1).sigmoid())
    repeats = torch.randint(5, (60,))
    scores = {}
    for column, task in enumerate(("fav", "reply")):
        p = logits[:, column].double().sigmoid().repeat_interleave(repeats)
        y = labels[:, column].double().repeat_interleave(repeats)
        baseline = binary_cross_entropy(y.mean().expand_as(y), y)
        scaled = (p * y.mean() / p.mean()).clamp(max=1 - 1e-7)
        scores[f"AUROC_{task}"] = binary_auroc(p, y.long())
        scores[f"RCE_{task}"] = 100 * (1 - binary_cross_entropy(p, y) / baseline)
        scores[f"NRCE_{task}"] = 100 * (1 - binary_cross_entropy(scaled, y) / baseline)
    scores["AUC"] = binary_auroc(logits[:, 0].sigmoid(), labels[:, 0].long())
    return {"logits": logits, "labels": labels, "weights": repeats / 4} | under("scores", scores)


def main() -> None:
    torch.manual_seed(0)
    cases = {
        "dlrm": dlrm(),
        "share_all": masknet("share_all", parallel=True),
        "share_partial": masknet("share_partial", parallel=False),
        "share_none": masknet("share_none", parallel=False),
        "twhin": twhin(),
        "metrics": metrics(),
    }
    recorded: Tensors = {}
    for name, tensors in cases.items():
        recorded |= under(name, tensors)
    save_file(recorded, OUTPUT)


if __name__ == "__main__":
    main()
