#pragma once

#include <vector>

#include <composer/core/process_group.h>
#include <composer/core/stateful.h>

namespace composer::detail {

/// Keeps fp16 gradients from underflowing, by the rule of PyTorch's GradScaler.
class COMPOSER_API LossScaler : public Stateful {
 public:
  explicit LossScaler(at::Device device);

  at::Tensor scale(const at::Tensor& loss) const { return loss.mul(scale_); }
  /// Divides the scale out, and adapts it. Does not wait for the device: the result is a flag
  /// there, always the same tensor, which is 1 if the update must be skipped for an overflow.
  const at::Tensor& unscale(const std::vector<at::Tensor>& gradients, ProcessGroup& group);

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  at::Tensor scale_;
  at::Tensor clean_steps_;
  at::Tensor overflowed_;
};

}  // namespace composer::detail
