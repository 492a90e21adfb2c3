#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <composer/core/state.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/gradient_sync.h>
#include <composer/trainer/learner_hparams.h>

namespace composer::detail {

class TableLearner;

/// What `learners` do to their gradients before the update: measure, skip, clip and regularise.
class GradientRules {
 public:
  /// `learners` are settled, and describe `state.learners` one for one.
  GradientRules(State& state, GradientSync& sync, const TableLearner& tables,
                std::vector<LearnerHparams> learners);

  std::span<const LearnerHparams> learners() const { return learners_; }

  /// Call it before the batch's first forward pass.
  void start_batch();
  /// Logs the norms and clips. A learner that skips the step is left without gradients, as all are
  /// after an overflow of the loss scale. A collective, which waits for the device if it may skip.
  /// A gradient of the tables that is not finite counts as every learner's. Returns whether any
  /// skips.
  bool screen(bool overflowed);
  void regularise();

 private:
  /// The learners that one norm covers, with their gradients.
  struct Team {
    std::vector<Learner*> members;
    std::vector<const Parameter*> trained;
    /// Of each gradient of `trained`.
    at::Tensor norms;
    at::Tensor norm;
    at::Tensor weight_norm;
  };

  Team measure(const std::string& name);
  void log_norms(const LearnerHparams& main, const Team& team);
  void clip(const LearnerHparams& main, const Team& team);
  void skip(const LearnerHparams& main, const Team& team);
  void notice_once(const std::string& topic, const std::string& text);

  State& state_;
  GradientSync& sync_;
  const TableLearner& tables_;
  std::vector<LearnerHparams> learners_;
  /// A batch that spoils the gradients has spoilt BatchNorm's statistics too.
  std::optional<BufferSnapshot> buffers_;
  std::set<std::string> noticed_;
};

}  // namespace composer::detail
