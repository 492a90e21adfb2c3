#pragma once

#include <optional>
#include <span>
#include <vector>

#include <composer/embedding/table_hparams.h>
#include <composer/sparse/keyed_jagged_tensor.h>

namespace composer::detail {

/// For each table, a copy of its feature as bags of rows, which never leave their GPU. Unset if the
/// CPU must see them: for a vocabulary, to drop an id, or to name a fault. Waits for the GPU at
/// most once.
std::optional<std::vector<JaggedTensor>> rows_on_gpu(std::span<const TableHparams> tables,
                                                     const KeyedJaggedTensor& features);

}  // namespace composer::detail
