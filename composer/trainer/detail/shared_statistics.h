#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <composer/core/state.h>
#include <composer/distributed/detail/lockstep.h>
#include <composer/nn/layers.h>

namespace composer::detail {

/// Sums the statistics of the model's synchronized BatchNorm layers over the ranks.
class SharedStatistics {
 public:
  /// With `synchronize_all`, every BatchNorm counts as synchronized, and one that cannot is a
  /// ConfigError.
  SharedStatistics(const State& state, bool synchronize_all, Lockstep& lockstep,
                   ProcessGroup& group);
  ~SharedStatistics();
  SharedStatistics(const SharedStatistics&) = delete;
  SharedStatistics& operator=(const SharedStatistics&) = delete;

  bool empty() const { return layers_.empty(); }
  void start_pass();

 private:
  struct Layer {
    nn::BatchNorm* norm;
    std::shared_ptr<const nn::BatchNorm::SumOverRanks> sum_over_ranks;
    /// For when this rank only helps.
    at::Tensor spare;
    /// When its forward sums were taken, for the calls whose backward pass is still to come.
    std::vector<int64_t> turns;
  };

  /// The errand's subject is twice the layer's number, plus 1 in a backward pass.
  void sum(size_t number, const at::Tensor& sums, bool backward);

  Lockstep& lockstep_;
  ProcessGroup& group_;
  std::vector<Layer> layers_;
};

}  // namespace composer::detail
