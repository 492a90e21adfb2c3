#include <composer/sparse/jagged_tensor.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/sparse/detail/indices.h>
#include <composer/sparse/detail/transfer.h>

namespace composer {
namespace {

at::Tensor plain_integers(const at::Tensor& numbers, std::string_view what) {
  if (numbers.dim() != 1 || !at::isIntegralType(numbers.scalar_type(), /*includeBool=*/true)) {
    throw Error("the {} of a jagged tensor are {} of {}; give a vector of integers", what,
                numbers.sizes(), at::toString(numbers.scalar_type()));
  }
  return numbers.to(at::kCPU, at::kLong).contiguous();
}

std::span<int64_t> span_of(const at::Tensor& integers) {
  return {integers.mutable_data_ptr<int64_t>(), static_cast<size_t>(integers.numel())};
}

at::Tensor offsets_of(const at::Tensor& lengths) {
  const at::Tensor counts = plain_integers(lengths, "lengths");
  at::Tensor offsets = at::empty({counts.numel() + 1}, at::kLong);
  int64_t* end = span_of(offsets).data();
  *end = 0;
  for (const int64_t count : span_of(counts)) {
    if (count < 0) {
      throw Error("a row of a jagged tensor has the length {}; make it at least 0", count);
    }
    if (__builtin_add_overflow(*end, count, end + 1)) {
      throw Error(
          "the lengths of a jagged tensor add up to more than 2^63 - 1; "
          "each counts a row's values");
    }
    ++end;
  }
  return offsets;
}

}  // namespace

JaggedTensor::JaggedTensor(at::Tensor values, const at::Tensor& lengths, at::Tensor weights)
    : JaggedTensor(over(offsets_of(lengths), std::move(values), std::move(weights))) {}

JaggedTensor JaggedTensor::from_offsets(at::Tensor values, const at::Tensor& offsets,
                                        at::Tensor weights) {
  // A copy, since kernels trust the offsets and the caller may refill its own.
  at::Tensor starts = plain_integers(offsets, "offsets").clone();
  const auto numbers = span_of(starts);
  if (numbers.empty() || numbers.front() != 0 || !std::ranges::is_sorted(numbers)) {
    throw Error("the offsets of a jagged tensor must start with 0 and never decrease");
  }
  return over(std::move(starts), std::move(values), std::move(weights));
}

JaggedTensor JaggedTensor::over(at::Tensor offsets, at::Tensor values, at::Tensor weights) {
  if (!values.defined() || values.dim() == 0) {
    throw Error("the values of a jagged tensor need a first dimension, which its rows divide");
  }
  const int64_t total = span_of(offsets).back();
  if (total != values.size(0)) {
    throw Error("a jagged tensor has {} values, but its lengths add up to {}", values.size(0),
                total);
  }
  if (weights.defined() && !weights.sizes().equals({total})) {
    throw Error("a jagged tensor has {} values, but weights of {}; give one for each", total,
                weights.sizes());
  }
  JaggedTensor jagged;
  jagged.values_ = std::move(values);
  jagged.offsets_ = std::move(offsets);
  jagged.weights_ = std::move(weights);
  return jagged;
}

JaggedTensor JaggedTensor::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > rows()) {
    throw Error("cannot take the rows in [{}, {}) out of {}", begin, end, rows());
  }
  const int64_t first = span_of(offsets_)[begin];
  const int64_t last = span_of(offsets_)[end];
  const auto part = [&](const at::Tensor& data) {
    return data.defined() ? data.slice(0, first, last) : data;
  };
  return over(offsets_.slice(0, begin, end + 1) - first, part(values_), part(weights_));
}

JaggedTensor JaggedTensor::select(const at::Tensor& indices) const {
  const at::Tensor wanted = detail::plain_indices(indices, rows(), "row");
  // Only their lengths, since this may be a whole dataset.
  at::Tensor offsets =
      offsets_of(offsets_.index_select(0, wanted + 1) - offsets_.index_select(0, wanted));
  const auto old_starts = span_of(offsets_);
  const auto starts = span_of(offsets);
  const at::Tensor sources = at::empty({starts.back()}, at::kLong);
  int64_t* const source = span_of(sources).data();
  for (size_t i = 0; const int64_t row : span_of(wanted)) {
    std::iota(source + starts[i], source + starts[i + 1], old_starts[row]);
    ++i;
  }
  const auto picked = [&](const at::Tensor& data) {
    return data.defined() ? data.index_select(0, sources.to(data.device())) : data;
  };
  return over(std::move(offsets), picked(values_), picked(weights_));
}

JaggedTensor JaggedTensor::with_values(at::Tensor values) const {
  return over(offsets_, std::move(values), weights_);
}

JaggedTensor JaggedTensor::with_weights(at::Tensor weights) const {
  return over(offsets_, values_, std::move(weights));
}

JaggedTensor JaggedTensor::map(const TensorChange& change) const {
  return over(offsets_, change(values_), weights_.defined() ? change(weights_) : weights_);
}

JaggedTensor JaggedTensor::to(at::Device device) const {
  return map([&](const at::Tensor& data) { return detail::moved(data, device); });
}

JaggedTensor JaggedTensor::pinned() const { return map(detail::pinned); }

}  // namespace composer
