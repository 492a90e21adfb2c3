#pragma once

#include <cstdint>

#include <torch/csrc/autograd/edge.h>

#include <composer/core/shards.h>

namespace composer::detail {

/// A parameter of the model, of which this rank trains some rows.
///
/// If it is cut, the model's tensor holds only those rows, except between `open` and `close`.
class ShardedParameter {
 public:
  ShardedParameter(at::Tensor parameter, std::shared_ptr<ProcessGroup> group, bool cut);

  static bool suits(const at::Tensor& parameter) {
    return parameter.is_floating_point() && parameter.dim() >= 2 && parameter.numel() > 0;
  }

  const at::Tensor& parameter() const { return parameter_; }
  const Shard& shard() const { return shard_; }
  bool is_cut() const { return whole_.defined(); }
  int64_t whole_bytes() const { return whole_bytes_; }

  /// This rank's rows of the weights, as they are now.
  at::Tensor own() const;
  /// What the learner trains. `follow` points it at `own`, which plugins may have swapped.
  const at::Tensor& part() const { return part_; }
  void follow() const { part_.set_data(own()); }

  /// The model's gradient, laid out as the whole weights are. Undefined if there is none.
  at::Tensor whole_gradient() const;

  bool is_open() const { return kept_.defined(); }
  /// Makes room for the whole of a cut parameter, and returns it for the caller to fill.
  const at::Tensor& open();
  void close();

 private:
  at::Tensor parameter_;
  Shard shard_;
  int64_t whole_bytes_;
  at::DimVector whole_strides_;
  at::Tensor part_;
  /// Has memory only while open. Autograd saves views of it, so its storage comes and goes.
  at::Tensor whole_;
  /// The rank's own rows, while open.
  at::Tensor kept_;
  /// Made while the parameter was whole, and so expects whole gradients.
  torch::autograd::Edge accumulator_;
};

}  // namespace composer::detail
