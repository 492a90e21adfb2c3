#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// The processes that train one model together.
class COMPOSER_API ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Replaces the tensor with its sum over all ranks.
  virtual void sum(const at::Tensor& tensor) = 0;
};

/// Sums the ranks' gradients, once per batch.
class COMPOSER_API GradientSync {
 public:
  virtual ~GradientSync() = default;

  /// The batch's last backward pass comes next, and may be overlapped with communication.
  virtual void prepare() = 0;
  /// Returns when every gradient is the sum over all ranks.
  virtual void finish() = 0;
};

}  // namespace composer
