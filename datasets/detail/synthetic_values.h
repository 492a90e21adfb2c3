#pragma once

#include <ATen/core/Tensor.h>

#include <composer/core/dataset.h>
#include <composer/datasets/synthetic_samples.h>

namespace composer::detail {

/// Writes a pool's values, which depend on neither its device, its strides nor the thread count.
/// The relation of inputs to targets depends on the seed alone, so that all splits share it.
void fill_synthetic(const SyntheticSamples& samples, const DatasetContext& context,
                    const at::Tensor& inputs, const at::Tensor& targets);

}  // namespace composer::detail
