#include <composer/trainer/detail/backward_passes.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include <fmt/ranges.h>
#include <torch/csrc/autograd/autograd.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/core/detail/parameter_groups.h>

namespace composer::detail {
namespace {

void check_has_term(const NamedTensors& terms, const std::string& name, std::string_view learner) {
  if (name == "total" || terms.contains(name)) return;
  std::set<std::string_view> names{"total"};
  for (const auto& term : terms) names.insert(term.first);
  throw ConfigError("the learner '{}' has the loss_name '{}', but the model's loss has only: {}",
                    learner, name, fmt::join(names, ", "));
}

[[noreturn]] void refuse_idle(const LearnerHparams& learner) {
  if (learner.auxiliary_to.empty()) {
    throw ConfigError("the other learners leave '{}' no parameter; remove it, or narrow theirs",
                      learner.name);
  }
  throw ConfigError("'{0}' is auxiliary to '{1}', but matches no parameter of '{1}'; widen either",
                    learner.name, learner.auxiliary_to);
}

}  // namespace

BackwardPasses::BackwardPasses(const State& state, std::span<const LearnerHparams> learners) {
  const torch::nn::Module& network = state.model->network();
  const std::vector<std::string> names = network.named_parameters().keys();
  for (const LearnerHparams& learner : learners) {
    const std::string key = fmt::format("the parameters of the learner '{}'", learner.name);
    check_patterns({key, learner.parameters}, names, "the model");
  }

  std::vector<NamedParameter> left = distinct_parameters(network);
  for (const Learner& learner : state.learners) {
    const LearnerRole& role = learner.role();
    const auto own = std::ranges::stable_partition(
        left, [&](const NamedParameter& parameter) { return !role.trains(parameter.names); });
    if (own.empty()) refuse_idle(*std::ranges::find(learners, role.name, &LearnerHparams::name));
    std::ranges::transform(own, std::back_inserter(pass_for(role).parameters),
                           &NamedParameter::value);
    left.erase(own.begin(), own.end());
  }
  for (const auto& [value, its_names] : left) unclaimed_[its_names.front()] = value;
}

BackwardPasses::Pass& BackwardPasses::pass_for(const LearnerRole& role) {
  const auto found = std::ranges::find(passes_, role.loss_name, &Pass::loss_name);
  return found != passes_.end() ? *found : passes_.emplace_back(Pass{role.loss_name, role.name});
}

void BackwardPasses::notice_unclaimed(const State& state) const {
  std::vector<std::string> names;
  for (const auto& [name, parameter] : unclaimed_) {
    if (parameter.requires_grad()) names.push_back(name);
  }
  if (names.empty()) return;
  state.notice(fmt::format("no learner claims {}, so training leaves {} unchanged",
                           first_few(names), names.size() == 1 ? "it" : "them"));
}

BackwardPasses::Freeze::Freeze(const BackwardPasses& passes) {
  for (const auto& [name, parameter] : passes.unclaimed_) {
    if (parameter.requires_grad()) frozen_.push_back(parameter.requires_grad_(false));
  }
}

BackwardPasses::Freeze::~Freeze() {
  for (const at::Tensor& parameter : frozen_) parameter.requires_grad_(true);
}

void BackwardPasses::run(const NamedTensors& terms,
                         const std::function<at::Tensor(const std::string&)>& objective,
                         GradientSync& sync) const {
  std::vector<std::pair<at::Tensor, std::vector<at::Tensor>>> due;
  for (const auto& [loss_name, learner, parameters] : passes_) {
    check_has_term(terms, loss_name, learner);
    std::vector<at::Tensor> trainable = parameters;
    std::erase_if(trainable, [](const at::Tensor& tensor) { return !tensor.requires_grad(); });
    if (trainable.empty()) continue;
    due.emplace_back(objective(loss_name), std::move(trainable));
    if (!due.back().first.requires_grad()) {
      throw Error("the loss '{}' depends on no trainable parameter, so '{}' has nothing to train",
                  loss_name, learner);
    }
  }
  if (due.empty()) throw Error("every learner's parameters are frozen, so nothing can be trained");

  // The sets are disjoint, so each gradient still arrives once in a microbatch.
  for (size_t i = 0; i < due.size(); ++i) {
    if (i > 0) sync.start_another_backward();
    const auto& [loss, parameters] = due[i];
    torch::autograd::backward({loss}, {}, /*retain_graph=*/i + 1 < due.size(),
                              /*create_graph=*/false,
                              passes_.size() > 1 ? parameters : std::vector<at::Tensor>());
  }
}

}  // namespace composer::detail
