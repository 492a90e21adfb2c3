#pragma once

#include <string>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/batch.h>
#include <composer/core/outputs.h>

namespace composer {

/// A quality measure. Its state is a tally, a tensor that merges with others, so the result is the
/// same however the samples are cut into batches or ranks.
class COMPOSER_API Metric {
 public:
  virtual ~Metric() = default;

  /// As logged in `metrics/<label>/<name>`.
  virtual std::string name() const = 0;
  /// Of one microbatch, with autograd off. A metric whose whole tally is empty is not logged.
  virtual at::Tensor tally(const Outputs& outputs, const Batch& batch) const = 0;
  /// The tally of both sets of samples. It must be associative, and leave its arguments alone.
  virtual at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const { return a.add(b); }
  /// The value, as a 0-dim tensor.
  virtual at::Tensor compute(const at::Tensor& tally) const = 0;
};

}  // namespace composer
