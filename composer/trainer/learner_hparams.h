#pragma once

#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/optimizer.h>
#include <composer/core/scheduler.h>
#include <composer/hparams/choice.h>
#include <composer/hparams/schema.h>

namespace composer {

/// One of a run's `learners`. `describe` and docs/reference.md explain each field.
struct COMPOSER_API LearnerHparams {
  std::string name;
  std::vector<std::string> parameters;
  std::string loss_name = "total";
  Choice<Optimizer> optimizer;
  std::vector<Choice<Scheduler>> schedulers;
  double clip_gradient_norm_to_value = 0;
  double clip_gradient_single_norm_to_value = 0;
  double skip_step_gradient_norm_value = 0;
  bool enable_skip_step_on_gradient_anomalies = true;
  bool grad_norm_individual_vars = false;
  double l1_regularizer_weight = 0;
  double l2_regularizer_weight = 0;
  bool skip_lp_1d_vectors = false;
  /// The name of an earlier learner whose norm, clipping and skipping this one shares.
  std::string auxiliary_to;

  void describe(Schema& s);
};

}  // namespace composer
