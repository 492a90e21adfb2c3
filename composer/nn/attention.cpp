#include <composer/nn/attention.h>

#include <bit>
#include <limits>
#include <optional>

#include <ATen/ATen.h>

namespace composer::nn {
namespace {

at::Tensor both(const at::Tensor& a, const at::Tensor& b) {
  return a.defined() ? a.logical_and(b) : b;
}

/// A geometric series for a power of two of heads. Further heads fall between its terms.
at::Tensor alibi_slopes(int64_t first, int64_t count, int64_t heads, at::Device device) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads)));
  const at::Tensor head = at::arange(first, first + count, at::dtype(at::kDouble).device(device));
  const at::Tensor term =
      at::where(head < power, head + 1, head + (0.5 - static_cast<double>(power)));
  return (term * (-8 / static_cast<double>(power))).exp2().to(at::kFloat);
}

/// How far each key lies before each query: [queries, keys].
at::Tensor distances(int64_t queries, int64_t keys, at::Device device) {
  const at::Tensor places = at::arange(keys, at::device(device));
  return places.slice(0, keys - queries).unsqueeze(1) - places;
}

}  // namespace

at::Tensor visibility(const Tokens& queries, const Tokens& keys) {
  at::Tensor visible;
  // Without a mask, attention takes a faster kernel.
  if (keys.real.defined() && !(keys.real.is_cpu() && keys.real.all().item<bool>())) {
    visible = keys.real.unsqueeze(1);
  }
  if (queries.segments.defined() && keys.segments.defined()) {
    visible = both(visible, queries.segments.unsqueeze(2) == keys.segments.unsqueeze(1));
  }
  return visible.defined() ? visible.unsqueeze(1) : visible;
}

at::Tensor Attention::split_heads(const at::Tensor& projected) const {
  return projected.unflatten(2, {-1, options.head_size}).transpose(1, 2);
}

at::Tensor Attention::attend(const at::Tensor& queries, const KeyValueCache::Entry& seen,
                             const at::Tensor& visible) const {
  const int64_t query_count = queries.size(2);
  const int64_t key_count = seen.keys.size(2);
  const bool hides_future = options.causal && query_count > 1;
  const bool kernel_hides =
      hides_future && query_count == key_count && !visible.defined() && !alibi;

  at::Tensor mask = visible;
  if (hides_future && !kernel_hides) {
    mask = both(mask, distances(query_count, key_count, queries.device()) >= 0);
  }
  if (alibi) {
    const at::Tensor slopes =
        alibi_slopes(first_head, queries.size(1), options.heads, queries.device());
    at::Tensor bias =
        slopes.view({1, -1, 1, 1}) * -distances(query_count, key_count, queries.device()).abs();
    if (mask.defined()) bias = at::where(mask, bias, -std::numeric_limits<float>::infinity());
    mask = bias.to(queries.scalar_type());
  }
  return at::scaled_dot_product_attention(
             queries, seen.keys, seen.values, mask.defined() ? std::optional(mask) : std::nullopt,
             is_training() ? options.dropout : 0, kernel_hides, options.scale)
      .transpose(1, 2)
      .flatten(2);
}

}  // namespace composer::nn
