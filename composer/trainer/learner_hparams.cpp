#include <composer/trainer/learner_hparams.h>

#include <composer/trainer/detail/learner_list.h>

namespace composer {

void LearnerHparams::describe(Schema& s) {
  detail::describe_learner_name(s, name);
  s.field("parameters", parameters,
          "Patterns of the names of those that it trains. Empty: all that no other learner claims");
  s.field("loss_name", loss_name, "The term of the model's loss that it minimises");
  s.check(!loss_name.empty(), "loss_name", "is empty; name a term of the loss, or total");
  s.field("optimizer", optimizer, "The update rule").required();
  s.field("schedulers", schedulers, "Learning-rate schedules, whose factors multiply");
  detail::describe_clipping(s, *this);
  detail::describe_skipping(s, *this);
  s.field("l1_regularizer_weight", l1_regularizer_weight,
          "After clipping, this times the sign of each weight is added to its gradient")
      .at_least(0);
  s.field("l2_regularizer_weight", l2_regularizer_weight,
          "After clipping, this times each weight is added to its gradient")
      .at_least(0);
  s.field("skip_lp_1d_vectors", skip_lp_1d_vectors,
          "The regularisers spare parameters of fewer than two dimensions");
  s.field("auxiliary_to", auxiliary_to,
          "An earlier learner whose gradient norm, clipping and skipping this one shares");

  const bool has_own_rules = detail::clips(*this) || skip_step_gradient_norm_value > 0 ||
                             !enable_skip_step_on_gradient_anomalies || grad_norm_individual_vars;
  s.check(auxiliary_to.empty() || !has_own_rules, "auxiliary_to",
          "shares that learner's norms, clipping and skipping; move those keys there");
}

}  // namespace composer
