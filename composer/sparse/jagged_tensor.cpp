#include <composer/sparse/jagged_tensor.h>

#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer {

JaggedTensor::JaggedTensor(at::Tensor values, const at::Tensor& lengths)
    : values_(std::move(values)) {
  if (lengths.dim() != 1 || lengths.is_floating_point() || lengths.lt(0).any().item<bool>()) {
    throw Error("the lengths of a jagged tensor must be a vector of integers of at least 0");
  }
  offsets_ = at::constant_pad_nd(lengths.cpu().cumsum(0, at::kLong), {1, 0});
  if (offsets_.min().item<int64_t>() < 0) {
    throw Error(
        "the lengths of a jagged tensor add up to more than 2^63 - 1; each counts a row's values");
  }
  const auto total = offsets_[-1].item<int64_t>();
  if (total != values_.size(0)) {
    throw Error("a jagged tensor has {} values, but its lengths add up to {}", values_.size(0),
                total);
  }
}

JaggedTensor JaggedTensor::slice(int64_t begin, int64_t end) const {
  const at::Tensor kept = offsets_.slice(0, begin, end + 1);
  return {values_.slice(0, kept[0].item<int64_t>(), kept[-1].item<int64_t>()), kept.diff()};
}

JaggedTensor JaggedTensor::with_values(at::Tensor values) const {
  return {std::move(values), offsets_.diff()};
}

}  // namespace composer
