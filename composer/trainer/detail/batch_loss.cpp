#include <composer/trainer/detail/batch_loss.h>

#include <string>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/trainer/detail/agreement.h>

namespace composer::detail {
namespace {

constexpr std::string_view total_term = "total";
// No term has this name, so it can stand for the weight of those that declare none.
constexpr std::string_view by_samples;

void accumulate(NamedTensors& sums, std::string_view name, const at::Tensor& part) {
  const auto [sum, is_first] = sums.try_emplace(std::string(name), part);
  if (!is_first) sum->second = sum->second.detach() + part.detach();
}

void check_term(const std::string& name, const at::Tensor& term) {
  if (term.defined() && term.numel() == 1) return;
  throw Error("the loss term '{}' has {} elements; return its mean", name,
              term.defined() ? term.numel() : 0);
}

}  // namespace

BatchLoss::BatchLoss(const State& state, std::span<const Batch> microbatches) {
  if (microbatches.size() == 1 && state.process_group->size() == 1) return;

  const auto exact = at::dtype(at::kDouble).device(state.device);
  NamedTensors totals;
  for (const Batch& microbatch : microbatches) {
    NamedTensors& weights = shares_.emplace_back(state.model->loss_weights(microbatch));
    weights.emplace(by_samples, at::scalar_tensor(microbatch.samples(), exact));
    for (auto& [name, weight] : weights) {
      weight = weight.to(exact);
      accumulate(totals, name, weight);
    }
  }
  sum_over_ranks(state, totals);
  for (NamedTensors& weights : shares_) {
    for (auto& [name, weight] : weights) weight = (weight / totals[name]).nan_to_num();
  }
}

at::Tensor BatchLoss::weighted(size_t microbatch, const std::string& name,
                               const at::Tensor& mean) const {
  if (shares_.empty()) return mean;
  const NamedTensors& shares = shares_[microbatch];
  const at::Tensor& share = shares.find(shares.contains(name) ? name : by_samples)->second;
  // A mean over nothing may be NaN.
  return at::where(share > 0, mean, 0) *
         share.to(at::promote_types(mean.scalar_type(), at::kFloat));
}

at::Tensor BatchLoss::add(size_t microbatch, const NamedTensors& terms) {
  if (terms.empty()) throw Error("the model's loss has no terms; return at least one");
  const bool has_total = terms.contains(total_term);
  at::Tensor objective;
  for (const auto& [name, mean] : terms) {
    check_term(name, mean);
    const at::Tensor part = weighted(microbatch, name, mean);
    accumulate(sums_, name, part);
    if (!has_total || name == total_term) objective = objective.defined() ? objective + part : part;
  }
  if (!has_total) accumulate(sums_, total_term, objective);
  return objective;
}

void BatchLoss::report(State& state) const {
  NamedTensors sums = sums_;
  sum_over_ranks(state, sums);
  for (const auto& [name, sum] : sums) {
    const LogValue value(sum);
    if (name == total_term) state.loss = value;
    state.log("loss/train/" + name, value);
  }
}

}  // namespace composer::detail
