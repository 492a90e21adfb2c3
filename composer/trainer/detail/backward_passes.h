#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <composer/core/state.h>
#include <composer/trainer/detail/gradient_sync.h>
#include <composer/trainer/learner_hparams.h>

namespace composer::detail {

/// Gives each learner the gradient of its own loss term: one backward pass for each term.
class BackwardPasses {
 public:
  /// Takes the state's model as it is now. Throws ConfigError for a pattern that matches nothing,
  /// and for a learner that is left with no parameter.
  BackwardPasses(const State& state, std::span<const LearnerHparams> learners);

  /// Tells of the trainable parameters that no learner trains.
  void notice_unclaimed(const State& state) const;

  /// While it lives, those parameters are frozen, so that they cost no gradient.
  class Freeze {
   public:
    explicit Freeze(const BackwardPasses& passes);
    ~Freeze();
    Freeze(const Freeze&) = delete;
    Freeze& operator=(const Freeze&) = delete;

   private:
    std::vector<at::Tensor> frozen_;
  };

  /// `objective` gives what to differentiate for one of the `terms`, or for `total`.
  void run(const NamedTensors& terms,
           const std::function<at::Tensor(const std::string&)>& objective,
           GradientSync& sync) const;

 private:
  struct Pass {
    std::string loss_name;
    /// The first of those that minimise the term.
    std::string learner;
    /// The model's, and so never shards.
    std::vector<at::Tensor> parameters;
  };

  Pass& pass_for(const LearnerRole& role);

  std::vector<Pass> passes_;
  NamedTensors unclaimed_;
};

}  // namespace composer::detail
