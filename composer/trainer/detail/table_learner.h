#pragma once

#include <vector>

#include <composer/core/state.h>
#include <composer/embedding/collection.h>
#include <composer/trainer/detail/gradient_sync.h>

namespace composer::detail {

/// Applies the gradients of a model's embedding tables, as a Learner does those of its parameters.
class TableLearner {
 public:
  /// Gives the tables their memory, on the ranks that `sync` chooses.
  TableLearner(State& state, GradientSync& sync);

  const EmbeddingCollections& collections() const { return collections_; }

  /// Throws ConfigError if the run's learners leave unclear what the tables minimise.
  void check_losses() const;
  /// Throws ConfigError if the model has gained or lost tables.
  void check_unchanged() const;
  void clear_gradients();
  /// Those of the lookups, and so of this rank's samples.
  std::vector<at::Tensor> gradients() const;
  /// These two are collectives.
  bool has_finite_gradients() const;
  void apply_gradients();

 private:
  State& state_;
  EmbeddingCollections collections_;
};

}  // namespace composer::detail
