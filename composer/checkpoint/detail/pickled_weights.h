#pragma once

#include <vector>

#include <composer/checkpoint/detail/pickled_tensor.h>

namespace composer::detail {

/// The tensors of the model's state dict, wherever it is in what was saved. Throws DataError if
/// there is none.
std::vector<PickledTensor> find_weights(const PickleValue& saved, const Input& file);

}  // namespace composer::detail
