#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <composer/core/state.h>
#include <composer/distributed/detail/sharded_weights.h>
#include <composer/nn/slot.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

bool asks_for_shards(const State& state, const TrainerHparams& hparams);
/// How many ranks share one copy: 1 if nothing is sharded. See also `check_rank_count`.
int sharding_degree(const State& state, const TrainerHparams& hparams);

/// Applies `sharding` to the state's model, and records the result in `state.shards`.
class ShardedModel {
 public:
  ShardedModel(State& state, const std::shared_ptr<ProcessGroup>& group,
               std::shared_ptr<Lockstep> lockstep, int stage, int degree);

  /// Shards those of the model's parameters that suit, and returns the others.
  std::vector<at::Tensor> adopt(const std::vector<at::Tensor>& parameters);

  const std::shared_ptr<ProcessGroup>& shard_group() const { return shard_group_; }
  bool cuts_parameters() const { return stage_ == 3; }
  ShardedGradients& gradients() { return *gradients_; }
  ShardedWeights& weights() { return *weights_; }

 private:
  State& state_;
  std::shared_ptr<Lockstep> lockstep_;
  int stage_;
  std::shared_ptr<ProcessGroup> shard_group_;
  std::shared_ptr<ProcessGroup> replica_group_;
  ShardedParameters parameters_;
  std::shared_ptr<ShardedWeights> weights_;
  std::optional<ShardedGradients> gradients_;
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> wrappers_;
};

}  // namespace composer::detail
