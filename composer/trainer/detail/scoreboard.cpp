#include <composer/trainer/detail/scoreboard.h>

#include <utility>

#include <fmt/format.h>

#include <composer/trainer/detail/agreement.h>

namespace composer::detail {

Scoreboard::Scoreboard(Metrics metrics) : metrics_(std::move(metrics)) {}

void Scoreboard::add(const Outputs& outputs, const Batch& batch) {
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < metrics_.size(); ++i) merge(i, metrics_[i]->tally(outputs, batch));
}

void Scoreboard::merge_ranks(const State& state) {
  if (metrics_.empty() || state.process_group->size() == 1) return;
  std::vector<at::Tensor> own(parts_.size());
  for (size_t i = 0; i < own.size(); ++i) own[i] = whole_tally(i);
  clear();
  for (const auto& tallies : gather_tensors(state, own)) {
    for (size_t i = 0; i < tallies.size(); ++i) merge(i, tallies[i]);
  }
}

void Scoreboard::merge(size_t metric, at::Tensor tally) {
  if (metric == parts_.size()) parts_.emplace_back();
  std::vector<at::Tensor>& parts = parts_[metric];
  while (!parts.empty() && parts.back().numel() <= 2 * tally.numel()) {
    tally = metrics_[metric]->merge(parts.back(), tally);
    parts.pop_back();
  }
  parts.push_back(std::move(tally));
}

at::Tensor Scoreboard::whole_tally(size_t metric) const {
  at::Tensor whole = parts_[metric].back();
  for (size_t i = parts_[metric].size() - 1; i > 0; --i) {
    whole = metrics_[metric]->merge(parts_[metric][i - 1], whole);
  }
  return whole;
}

void Scoreboard::clear() { parts_.clear(); }

NamedTensors Scoreboard::log(State& state, std::string_view label) const {
  NamedTensors values;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const at::Tensor tally = whole_tally(i);
    // The metric has sat this pass out, as those of decoding do in training.
    if (tally.numel() == 0) continue;
    const std::string name = metrics_[i]->name();
    values[name] = metrics_[i]->compute(tally);
    state.log(fmt::format("metrics/{}/{}", label, name), values[name]);
  }
  return values;
}

}  // namespace composer::detail
