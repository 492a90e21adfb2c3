"""FBGEMM's fused tables on the CPU."""

from fbgemm_gpu.split_embedding_configs import EmbOptimType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import EmbeddingLocation, PoolingMode
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    ComputeDevice,
    SplitTableBatchedEmbeddingBagsCodegen,
)
from torch import nn

# By our names. It has no Adam on the CPU.
RULES = {
    "sgd": EmbOptimType.EXACT_SGD,
    "adagrad": EmbOptimType.EXACT_ADAGRAD,
    "rowwise_adagrad": EmbOptimType.EXACT_ROWWISE_ADAGRAD,
}


def fused_tables(
    shapes: list[tuple[int, int]], rule: str, lr: float, mean: bool = False
) -> nn.Module:
    return SplitTableBatchedEmbeddingBagsCodegen(
        [(*shape, EmbeddingLocation.HOST, ComputeDevice.CPU) for shape in shapes],
        optimizer=RULES[rule],
        learning_rate=lr,
        pooling_mode=PoolingMode.MEAN if mean else PoolingMode.SUM,
    )
