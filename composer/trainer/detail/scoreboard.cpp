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
  for (const auto& tallies : gather_tensors(state, std::exchange(tallies_, {}))) {
    for (size_t i = 0; i < tallies.size(); ++i) merge(i, tallies[i]);
  }
}

void Scoreboard::merge(size_t metric, at::Tensor tally) {
  if (metric < tallies_.size()) {
    tallies_[metric] = metrics_[metric]->merge(tallies_[metric], tally);
  } else {
    tallies_.push_back(std::move(tally));
  }
}

void Scoreboard::clear() { tallies_.clear(); }

void Scoreboard::log(State& state, std::string_view label) const {
  for (size_t i = 0; i < tallies_.size(); ++i) {
    // The metric has sat this pass out, as those of decoding do in training.
    if (tallies_[i].numel() == 0) continue;
    state.log(fmt::format("metrics/{}/{}", label, metrics_[i]->name()),
              metrics_[i]->compute(tallies_[i]));
  }
}

Scores Scoreboard::read() const {
  Scores scores;
  for (size_t i = 0; i < tallies_.size(); ++i) {
    scores[metrics_[i]->name()] = metrics_[i]->compute(tallies_[i]).item<double>();
  }
  return scores;
}

}  // namespace composer::detail
