#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <composer/core/state.h>
#include <composer/trainer/hparams.h>

namespace composer {
class EmbeddingBagCollection;
}

namespace composer::detail {

/// The size of a microbatch for which there was no memory, if there was one.
using TooLarge = std::optional<int64_t>;

inline bool shrinks_on_demand(const TrainerHparams& hparams) {
  return hparams.grad_accum.automatic ||
         hparams.device_train_microbatch_size.value_or(CountOrAuto{}).automatic;
}

/// What keeps the ranks' copies of the model one model. As it stands, it serves a single process,
/// which has nothing to exchange.
class GradientSync {
 public:
  virtual ~GradientSync() = default;

  /// Takes the model as it is now. Call it again after surgery.
  virtual void adopt() {}
  /// Gives the tables their place, with first weights from `key`, unless they have one.
  virtual void place_tables(EmbeddingBagCollection& collection, RandomKey key);

  virtual void start_batch() {}
  /// These two stand around a microbatch's forward and backward pass.
  virtual void start_pass(bool /*last*/) {}
  virtual void finish_pass() {}
  /// Between the two, the same graph is about to be differentiated for other parameters.
  virtual void start_another_backward() {}
  /// Returns when every gradient is the sum over all ranks, unless some rank has run out of memory.
  /// The result is then the largest that any has given.
  virtual TooLarge finish_batch(TooLarge too_large) { return too_large; }
  /// The learners have changed their weights.
  virtual void finish_update() {}

  /// Ends forward passes that no collective follows.
  virtual void finish_inference() {}
  /// Whether this rank or another that computes its passes with it says so.
  virtual bool any_partner(bool flag) { return flag; }
};

/// Replaces `state.process_group` with one that is safe to use beside the result.
std::unique_ptr<GradientSync> make_gradient_sync(State& state, const TrainerHparams& hparams);

}  // namespace composer::detail
