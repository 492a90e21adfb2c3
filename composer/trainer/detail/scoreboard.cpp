#include <composer/trainer/detail/scoreboard.h>

#include <utility>

#include <fmt/format.h>

namespace composer::detail {

Scoreboard::Scoreboard(Metrics metrics) : metrics_(std::move(metrics)) {}

void Scoreboard::add(const Outputs& outputs, const Batch& batch) {
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < metrics_.size(); ++i) {
    at::Tensor tally = metrics_[i]->tally(outputs, batch);
    if (i < tallies_.size()) {
      tallies_[i] = metrics_[i]->merge(tallies_[i], tally);
    } else {
      tallies_.push_back(std::move(tally));
    }
  }
}

void Scoreboard::clear() { tallies_.clear(); }

void Scoreboard::log(State& state, std::string_view label) const {
  for (size_t i = 0; i < tallies_.size(); ++i) {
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
