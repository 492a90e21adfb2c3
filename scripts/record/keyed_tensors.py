"""Records what TorchRec's jagged and keyed tensors give on random features.

Usage: scripts/peers scripts/record/keyed_tensors.py
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torchrec.sparse.jagged_tensor import JaggedTensor, KeyedJaggedTensor, KeyedTensor

OUTPUT = Path(__file__).resolve().parents[2] / "tests/sparse/recorded.safetensors"
KEYS = ["a", "b", "c"]


def random_features(samples: int) -> KeyedJaggedTensor:
    lengths = torch.randint(4, (len(KEYS) * samples,))
    lengths[samples - 1] = 0
    count = int(lengths.sum())
    return KeyedJaggedTensor(KEYS, torch.randint(1 << 40, (count,)), torch.rand(count), lengths)


def one_after_another(first: JaggedTensor, second: JaggedTensor) -> JaggedTensor:
    weights = first.to_dense_weights() + second.to_dense_weights()
    return JaggedTensor.from_dense(first.to_dense() + second.to_dense(), weights)


def parts_of(features: KeyedJaggedTensor) -> dict[str, Tensor]:
    return {
        "values": features.values(),
        "weights": features.weights(),
        "lengths": features.lengths().long(),
        "offsets": features.offsets().long(),
        "length_per_key": torch.tensor(features.length_per_key()),
        "offset_per_key": torch.tensor(features.offset_per_key()),
    }


def main() -> None:
    torch.manual_seed(0)
    first, second = random_features(5), random_features(2)
    head, tail = first.split([1, 2])
    keyed = {
        "first": first,
        "second": second,
        "permuted": first.permute([2, 0, 2, 1]),
        "head": head,
        "tail": tail,
        "rotated": KeyedJaggedTensor.concat([tail, head]),
        "joined": KeyedJaggedTensor.from_jt_dict(
            {key: one_after_another(first[key], second[key]) for key in KEYS}
        ),
    }
    recorded = {f"{n}.{part}": x for n, kjt in keyed.items() for part, x in parts_of(kjt).items()}

    one = first["b"]
    vectors = JaggedTensor(torch.rand(len(one.values()), 2), lengths=one.lengths())
    left = KeyedTensor(["a", "b"], [2, 1], torch.rand(3, 3))
    right = KeyedTensor(["c", "d"], [1, 3], torch.rand(3, 4))
    groups = KeyedTensor.regroup([left, right], [["d", "a"], ["b", "c", "a"]])
    recorded |= {
        "b.values": one.values(),
        "b.weights": one.weights(),
        "b.offsets": one.offsets().long(),
        "vectors": vectors.values(),
        "vectors.padded": vectors.to_padded_dense(),
        "vectors.cut": vectors.to_padded_dense(2, -1),
        "vectors.long": vectors.to_padded_dense(5, 0.5),
        "left": left.values(),
        "right": right.values(),
        "group.0": groups[0],
        "group.1": groups[1],
    }
    save_file({name: tensor.clone() for name, tensor in recorded.items()}, OUTPUT)


if __name__ == "__main__":
    main()
