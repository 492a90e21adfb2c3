#pragma once

#include <cstdint>
#include <memory>

#include <composer/core/state.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

/// What keeps the ranks' copies of the model one model. As it stands, it serves a single process,
/// which has nothing to exchange.
class GradientSync {
 public:
  virtual ~GradientSync() = default;

  /// Takes the model as it is now. Call it again after surgery.
  virtual void adopt() {}

  virtual void start_batch() {}
  /// These two stand around a microbatch's forward and backward pass.
  virtual void start_pass(bool /*last*/) {}
  virtual void finish_pass() {}
  /// Returns when every gradient is the sum over all ranks. `too_large` is the size of a microbatch
  /// for which this rank had no memory, or 0. The result is the largest of all ranks'; unless it is
  /// 0, the gradients mean nothing.
  virtual int64_t finish_batch(int64_t too_large) { return too_large; }
  /// The learners have changed their weights.
  virtual void finish_update() {}

  /// Ends forward passes that no collective follows.
  virtual void finish_inference() {}
};

/// Replaces `state.process_group` with one that is safe to use beside the result.
std::unique_ptr<GradientSync> make_gradient_sync(State& state, const TrainerHparams& hparams);

}  // namespace composer::detail
