// Lets a transform of bytes work on the images that a dataset gives.
#pragma once

#include <string_view>

#include <composer/core/state.h>

namespace composer::detail {

/// Wraps a transform of uint8 [1 or 3, H, W] that may move pixels. The training data's
/// normalisation is undone around it; if that is unknown, each image's own range stands for 0 to
/// 255. Throws ConfigError if the data does not suit `who`, the algorithm.
SampleTransform through_bytes(const DataShape& shape, SampleTransform transform,
                              std::string_view who);

/// For data that does not say in its shape that it has per-pixel targets.
void refuse_masks(const Batch& batch, std::string_view who);

}  // namespace composer::detail
