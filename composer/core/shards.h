// With `sharding`, a rank trains only some rows of each parameter of two or more dimensions. It
// keeps only those rows of the gradient and the moments, and at stage 3 of the parameter itself.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/share.h>
#include <composer/core/process_group.h>
#include <composer/core/stateful.h>

namespace composer {

namespace detail {
class ShardedModel;
class SplitModel;
}  // namespace detail

/// One rank's part of a parameter.
struct COMPOSER_API Shard {
  Share rows;
  /// The ranks that hold the parameter between them, in the order of their rows.
  std::shared_ptr<ProcessGroup> group;
  /// A mesh's model axis may count the rows along another dimension, and that may consist of
  /// several blocks of `rows.total`, of which each is cut alike.
  int64_t dimension = 0;
  int64_t blocks = 1;

  /// This rank's rows of a tensor that is shaped like the whole parameter: of one block, a view.
  at::Tensor cut(const at::Tensor& whole) const;
  /// The reverse of `cut`. A collective.
  at::Tensor join(const at::Tensor& own) const;
};

/// Which of a run's tensors are shards. Without `sharding` none is, and no call communicates.
class COMPOSER_API Shards {
 public:
  /// Null unless this parameter, the model's or a learner's, holds only this rank's rows.
  const Shard* find(const at::Tensor& parameter) const;
  /// What a learner trains for a parameter of the model: a shard, or else that very tensor.
  const at::Tensor& trained_part(const at::Tensor& parameter) const;

  /// The L2 norm of each whole tensor, as one vector of at least single precision. `tensors[i]` is
  /// cut like `parameters[i]`, as its gradient is. A collective.
  at::Tensor norms(std::span<const at::Tensor> parameters,
                   std::span<const at::Tensor> tensors) const;
  /// Takes the result of Model::tensors, and returns it whole and detached. A collective.
  NamedTensors whole(const NamedTensors& tensors) const;

 private:
  friend class detail::ShardedModel;
  friend class detail::SplitModel;

  /// With `parameter_is_cut`, the parameter too holds only the shard's rows.
  void add(const at::Tensor& parameter, const at::Tensor& part, const Shard& shard,
           bool parameter_is_cut);

  std::unordered_map<const c10::TensorImpl*, Shard> shards_;
  std::unordered_map<const c10::TensorImpl*, at::Tensor> parts_;
};

}  // namespace composer
