#include <composer/trainer/detail/gradient_rules.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/trainer/detail/table_learner.h>

namespace composer::detail {
namespace {

bool may_skip(const LearnerHparams& learner) {
  return learner.auxiliary_to.empty() && learner.enable_skip_step_on_gradient_anomalies;
}

bool is_invalid(double norm, const LearnerHparams& learner) {
  const double limit = learner.skip_step_gradient_norm_value;
  return !std::isfinite(norm) || (limit > 0 && norm >= limit);
}

std::vector<at::Tensor> gradients_of(const std::vector<const Parameter*>& parameters) {
  std::vector<at::Tensor> gradients(parameters.size());
  std::ranges::transform(parameters, gradients.begin(),
                         [](const Parameter* parameter) { return parameter->value.grad(); });
  return gradients;
}

}  // namespace

GradientRules::GradientRules(State& state, GradientSync& sync, const TableLearner& tables,
                             std::vector<LearnerHparams> learners)
    : state_(state), sync_(sync), tables_(tables), learners_(std::move(learners)) {}

void GradientRules::start_batch() {
  if (std::ranges::any_of(learners_, may_skip)) buffers_.emplace(state_.model->network());
}

bool GradientRules::screen(bool overflowed) {
  const at::NoGradGuard no_grad;
  const bool spoils_tables =
      !overflowed && std::ranges::any_of(learners_, may_skip) && !tables_.has_finite_gradients();
  bool skipped = overflowed;
  for (const LearnerHparams& main : learners_) {
    if (!main.auxiliary_to.empty()) continue;
    const Team team = measure(main.name);
    log_norms(main, team);
    if (overflowed) {
      skip(main, team);
    } else if (may_skip(main) && (spoils_tables || is_invalid(team.norm.item<double>(), main))) {
      skip(main, team);
      skipped = true;
      notice_once("skipped " + main.name,
                  fmt::format("the learner '{0}' skips batch {1}, whose gradient norm is {2:g}{3}; "
                              "{0}/skipped marks this and any later ones",
                              main.name, state_.timestamp.batch + 1, team.norm.item<double>(),
                              spoils_tables ? ", and not finite for the embedding tables" : ""));
    } else {
      clip(main, team);
      state_.log(main.name + "/skipped", 0);
    }
  }
  buffers_.reset();
  return skipped;
}

GradientRules::Team GradientRules::measure(const std::string& name) {
  Team team;
  std::vector<at::Tensor> weights;
  for (size_t i = 0; i < learners_.size(); ++i) {
    const LearnerHparams& own = learners_[i];
    if (own.name != name && own.auxiliary_to != name) continue;
    Learner& learner = *team.members.emplace_back(&state_.learners[i]);
    // This also makes the gradients dense.
    if (learner.parameters_with_gradients().empty()) {
      notice_once("idle " + own.name,
                  fmt::format("the learner '{}' has no gradient at batch {}: its parameters are "
                              "frozen, or the loss '{}' does not depend on them",
                              own.name, state_.timestamp.batch + 1, own.loss_name));
    }
    for (const ParameterGroup& group : learner.groups()) {
      for (const Parameter& parameter : group.parameters) {
        weights.push_back(parameter.value);
        if (parameter.value.grad().defined()) team.trained.push_back(&parameter);
      }
    }
  }

  // One collective serves both: the weights come first, and then the gradients.
  std::vector<at::Tensor> cut_like = weights;
  for (const Parameter* parameter : team.trained) cut_like.push_back(parameter->value);
  std::vector<at::Tensor> tensors = weights;
  std::ranges::move(gradients_of(team.trained), std::back_inserter(tensors));
  const at::Tensor norms = state_.shards.norms(cut_like, tensors);
  // Another CPU or thread count may round differently, and the ranks must not part ways.
  state_.process_group->broadcast(norms, 0).wait();

  team.weight_norm = norms.slice(0, 0, std::ssize(weights)).norm();
  team.norms = norms.slice(0, std::ssize(weights));
  team.norm = team.norms.norm();
  return team;
}

void GradientRules::log_norms(const LearnerHparams& main, const Team& team) {
  state_.log(main.name + "/grad_norm", team.norm);
  state_.log(main.name + "/var_norm", team.weight_norm);
  if (!main.grad_norm_individual_vars) return;
  for (int64_t i = 0; i < std::ssize(team.trained); ++i) {
    state_.log(fmt::format("{}/var_grad_norm/{}", main.name, team.trained[i]->name), team.norms[i]);
  }
}

void GradientRules::clip(const LearnerHparams& main, const Team& team) {
  const std::vector<at::Tensor> gradients = gradients_of(team.trained);
  LogValue logged = 1;
  if (const double most = main.clip_gradient_norm_to_value; most > 0 && !gradients.empty()) {
    const at::Tensor scale = (most / team.norm).clamp_max(1);
    at::_foreach_mul_(gradients, scale);
    logged = scale;
  }
  if (const double most = main.clip_gradient_single_norm_to_value; most > 0 && !gradients.empty()) {
    at::_foreach_mul_(gradients, (most / team.norms).clamp_max(1).unbind());
  }
  state_.log(main.name + "/grad_scale", logged);
}

void GradientRules::skip(const LearnerHparams& main, const Team& team) {
  // SAM has moved the weights and back. The other ranks hear only of those that have a gradient.
  sync_.finish_update();
  for (Learner* learner : team.members) learner->clear_gradients();
  if (buffers_) buffers_->restore();
  state_.log_sample(main.name + "/grad_norm", team.norm);
  state_.log_sample(main.name + "/grad_scale", 0);
  state_.log_sample(main.name + "/skipped", 1);
}

void GradientRules::regularise() {
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < learners_.size(); ++i) {
    const double l1 = learners_[i].l1_regularizer_weight;
    const double l2 = learners_[i].l2_regularizer_weight;
    if (l1 == 0 && l2 == 0) continue;
    for (const at::Tensor& weight : state_.learners[i].parameters_with_gradients()) {
      if (learners_[i].skip_lp_1d_vectors && weight.dim() < 2) continue;
      if (l1 > 0) weight.grad().add_(weight.sign(), l1);
      if (l2 > 0) weight.grad().add_(weight, l2);
    }
  }
}

void GradientRules::notice_once(const std::string& topic, const std::string& text) {
  if (noticed_.insert(topic).second) state_.notice(text);
}

}  // namespace composer::detail
