#include <composer/nn/detail/fusion.h>

#include <concepts>

#include <ATen/ATen.h>

namespace composer::nn::detail {

/// The next slot's occupant, if it is a stock `M`.
template <class M>
const M* Fusion::take(std::span<const Slot* const> chain) {
  const M* const layer = size_ < chain.size() ? chain[size_]->stock<M>() : nullptr;
  if (layer == nullptr) return nullptr;
  // A pooling whose fast paths are off would otherwise follow the BatchNorm's.
  if (std::derived_from<M, Pool2d> && !layer->fast_paths()) return nullptr;
  ++size_;
  return layer;
}

Fusion::Fusion(std::span<const Slot* const> chain) : first_(*chain.front()) {
  convolution_ = take<Conv2d>(chain);
  norm_ = take<BatchNorm>(chain);
  if (size_ == 0) {
    size_ = 1;
    return;
  }
  relu_ = take<ReLU>(chain) != nullptr;
  if (norm_ == nullptr) return;
  pool_ = take<MaxPool2d>(chain);
  if (pool_ == nullptr) pool_ = take<AvgPool2d>(chain);
  if (pool_ == nullptr) pool_ = take<AdaptiveAvgPool2d>(chain);
}

at::Tensor Fusion::operator()(const at::Tensor& input) const {
  if (norm_ != nullptr) return through_norm(input, {.relu = relu_, .pool = pool_});
  if (!relu_) return first_(input);
  return convolve(*convolution_, input, convolution_->weight, /*relu=*/true);
}

at::Tensor Fusion::add_and_activate(const at::Tensor& input, const at::Tensor& residual,
                                    const Slot& activation) const {
  if (norm_ == nullptr || relu_ || pool_ != nullptr) return activation((*this)(input) + residual);
  const bool relu = activation.stock<ReLU>() != nullptr;
  const at::Tensor output = through_norm(input, {residual, relu});
  return relu ? output : activation(output);
}

at::Tensor Fusion::through_norm(const at::Tensor& input, const AfterNorm& after) const {
  return convolution_ != nullptr ? convolve_and_normalize(*convolution_, *norm_, input, after)
                                 : normalize(*norm_, input, after);
}

at::Tensor call_all_but_last(std::span<const Slot* const>& chain, at::Tensor input) {
  for (;;) {
    const Fusion fusion(chain);
    if (fusion.size() == chain.size()) return input;
    input = fusion(input);
    chain = chain.subspan(fusion.size());
  }
}

}  // namespace composer::nn::detail
