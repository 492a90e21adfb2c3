#include <composer/sequence/detail/stepper.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <composer/kernels/linear.h>
#include <composer/kernels/linear_cross_entropy.h>

namespace composer::detail {

Stepper::Stepper(nn::Transformer& decoder, nn::Memory memory, at::IntArrayRef gaps,
                 int64_t capacity, bool use_cache)
    : decoder_(decoder), device_(decoder.head({}).weight.device()), memory_(std::move(memory)) {
  if (std::ranges::max(gaps) > 0) gaps_ = at::tensor(gaps).to(device_).unsqueeze(1);
  if (use_cache) cache_.emplace(capacity);
}

nn::Tokens Stepper::placed(const at::Tensor& ids, int64_t length) const {
  if (!gaps_.defined()) return {ids};
  const at::Tensor positions = at::arange(length, gaps_.options()) - gaps_;
  return {.ids = ids,
          .real = positions >= 0,
          .positions = positions.slice(1, -ids.size(1)).clamp_min(0)};
}

at::Tensor Stepper::feed(const at::Tensor& ids) {
  const at::Tensor fresh = ids.to(device_);
  if (cache_) return decoder_.run(placed(fresh, cache_->length() + ids.size(1)), memory_, &*cache_);
  seen_ = seen_.defined() ? at::cat({seen_, fresh}, 1) : fresh;
  return decoder_.run(placed(seen_, seen_.size(1)), memory_).slice(1, -ids.size(1));
}

void Stepper::select(at::IntArrayRef rows) {
  const at::Tensor indices = at::tensor(rows).to(device_);
  if (cache_) cache_->select(indices);
  auto& [ids, real, segments, positions] = memory_.tokens;
  for (at::Tensor* by_row : {&gaps_, &seen_, &memory_.states, &ids, &real, &segments, &positions}) {
    if (by_row->defined()) *by_row = by_row->index_select(0, indices);
  }
}

at::Tensor Stepper::logits(const at::Tensor& hidden) const {
  const auto [input, weight, bias] = decoder_.head(hidden.contiguous());
  return (decoder_.fast_paths() ? kernels::linear(input, weight, bias)
                                : at::linear(input, weight, bias))
      .to(at::kFloat);
}

at::Tensor Stepper::logprobs(const at::Tensor& hidden, at::IntArrayRef tokens) const {
  const at::Tensor labels = at::tensor(tokens).to(device_);
  const kernels::WeightedLabels targets{labels, at::ones_like(labels, at::kFloat)};
  const auto [input, weight, bias] = decoder_.head(hidden);
  const kernels::CrossEntropies entropies =
      decoder_.fast_paths() ? kernels::linear_cross_entropies(input, weight, bias, targets)
                            : kernels::cross_entropies(logits(hidden), targets);
  return entropies.each.neg().to(at::kCPU, at::kFloat);
}

}  // namespace composer::detail
