// A run's `learners` as they are written: their keys, their rules and who trains what.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/learner.h>
#include <composer/trainer/learner_hparams.h>

namespace composer::detail {

COMPOSER_API bool is_identifier(std::string_view text);
/// `name`, or else what the learner at that position is called.
COMPOSER_API std::string learner_name(const std::string& name, size_t position);

/// The key `learners`, with the rules that span its entries.
COMPOSER_API void describe_learners(Schema& s, std::vector<LearnerHparams>& learners);
/// The same entries, each with a name. Throws ConfigError if they break a rule.
std::vector<LearnerHparams> settled(std::vector<LearnerHparams> learners);

COMPOSER_API bool has_schedulers(std::span<const LearnerHparams> learners);

/// Takes settled entries. Adopting a parameter that two of them claim throws ConfigError.
std::vector<Learner> make_learners(std::span<const LearnerHparams> learners,
                                   const Optimizer::Context& context);

// The keys that Pax's learners and optimizers have too.

COMPOSER_API void describe_learner_name(Schema& s, std::string& name);

template <class H>
bool clips(const H& h) {
  return h.clip_gradient_norm_to_value > 0 || h.clip_gradient_single_norm_to_value > 0;
}

template <class H>
void describe_clipping(Schema& s, H& h) {
  s.field("clip_gradient_norm_to_value", h.clip_gradient_norm_to_value,
          "If above 0, the gradients together are scaled down to at most this norm")
      .at_least(0);
  s.field("clip_gradient_single_norm_to_value", h.clip_gradient_single_norm_to_value,
          "If above 0, each parameter's gradient is scaled down to at most this norm")
      .at_least(0);
  s.check(h.clip_gradient_norm_to_value <= 0 || h.clip_gradient_single_norm_to_value <= 0,
          "clip_gradient_single_norm_to_value",
          "cannot go with clip_gradient_norm_to_value; keep one of them");
}

template <class H>
void describe_skipping(Schema& s, H& h) {
  s.field("skip_step_gradient_norm_value", h.skip_step_gradient_norm_value,
          "If above 0, a step is skipped when the unclipped gradient norm reaches this")
      .at_least(0);
  s.field("enable_skip_step_on_gradient_anomalies", h.enable_skip_step_on_gradient_anomalies,
          "Skip a step whose gradient norm is not finite, or is too large");
  s.field("grad_norm_individual_vars", h.grad_norm_individual_vars,
          "Log each parameter's gradient norm, as <name>/var_grad_norm/<parameter>");
  s.check(
      h.skip_step_gradient_norm_value <= 0 || h.enable_skip_step_on_gradient_anomalies,
      "skip_step_gradient_norm_value",
      "skips nothing while enable_skip_step_on_gradient_anomalies is false; remove one of them");
}

}  // namespace composer::detail
