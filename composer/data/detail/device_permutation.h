#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/random.h>

namespace composer::detail {

/// All of `Permutation(size, key)`, computed on the device with no copy from the host and no wait.
/// For a while it takes up to 200 bytes for each position.
COMPOSER_API at::Tensor permutation_on(at::Device device, int64_t size, RandomKey key);

}  // namespace composer::detail
