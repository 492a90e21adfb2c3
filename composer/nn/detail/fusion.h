#pragma once

#include <span>

#include <composer/nn/detail/kernel_calls.h>

namespace composer::nn::detail {

/// The slots at the start of a chain that make one call. That is a stock convolution and a ReLU; or
/// a BatchNorm with any of a convolution before it, and a ReLU and a pooling after it; or else one
/// slot as it is.
class Fusion {
 public:
  explicit Fusion(std::span<const Slot* const> chain);

  size_t size() const { return size_; }

  at::Tensor operator()(const at::Tensor& input) const;
  /// activation(the call + residual).
  at::Tensor add_and_activate(const at::Tensor& input, const at::Tensor& residual,
                              const Slot& activation) const;

 private:
  template <class M>
  const M* take(std::span<const Slot* const> chain);
  at::Tensor through_norm(const at::Tensor& input, const AfterNorm& after) const;

  const Slot& first_;
  size_t size_ = 0;
  const Conv2d* convolution_ = nullptr;
  const BatchNorm* norm_ = nullptr;
  bool relu_ = false;
  const Pool2d* pool_ = nullptr;
};

/// Calls all but the last fusion of `chain`, and cuts it down to that one. It must not be empty.
at::Tensor call_all_but_last(std::span<const Slot* const>& chain, at::Tensor input);

}  // namespace composer::nn::detail
