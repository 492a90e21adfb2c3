#include <composer/tuner/detail/run_off.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include <composer/tuner/detail/searches.h>

namespace composer::detail {
namespace {

constexpr size_t most_contenders = 4;
/// A trial that is slower than the best by more than this has lost for good.
constexpr double most_behind = 0.50;
constexpr int least_rounds = 2;
constexpr int most_rounds = 7;

struct Contender {
  Trial trial;
  /// Its time in each round, over that round's least. The timing that qualified it is left out,
  /// since luck has a part in who qualifies.
  std::vector<double> ratios;

  double median() const {
    auto sorted = ratios;
    std::ranges::sort(sorted);
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
  bool always_beat(const Contender& other) const {
    return std::ranges::equal(ratios, other.ratios, std::less{});
  }
};

double seconds_of(const Trial& trial) {
  return trial.result->completed() ? trial.result->cost.step_seconds
                                   : std::numeric_limits<double>::max();
}

/// The one with the best prediction, and the fastest of the rest.
std::vector<Contender> contenders_of(const TrialLog& log, int64_t batch_size, int segments) {
  const double slowest = seconds_of(*log.best()) * (1 + most_behind);
  std::vector<Trial> close = log.trials();
  std::erase_if(close, [&](const Trial& trial) { return seconds_of(trial) > slowest; });

  std::vector<Contender> contenders;
  for (const Trial& trial : close) {
    const bool only_adds_work = std::ranges::any_of(close, [&](const Trial& other) {
      return trial.predicted->step_seconds > other.predicted->step_seconds &&
             outworks(trial.strategy, other.strategy, batch_size, segments);
    });
    if (!only_adds_work) contenders.push_back({trial});
  }
  std::ranges::stable_sort(contenders.begin() + 1, contenders.end(), {},
                           [](const Contender& one) { return seconds_of(one.trial); });
  contenders.resize(std::min(contenders.size(), most_contenders));
  return contenders;
}

void run_round(std::vector<Contender>& contenders, int round, TrialLog& log) {
  double least = std::numeric_limits<double>::max();
  for (auto& [trial, ratios] : contenders) {
    Trial again = trial;
    again.name += fmt::format("-again{}", round);
    log.add(std::move(again));
    least = std::min(least, ratios.emplace_back(seconds_of(log.trials().back())));
  }
  for (Contender& one : contenders) one.ratios.back() /= least;
}

void drop_beaten(std::vector<Contender>& contenders) {
  const std::vector<Contender> all = contenders;
  std::erase_if(contenders, [&](const Contender& one) {
    return std::ranges::any_of(all, [&](const Contender& other) { return other.always_beat(one); });
  });
}

}  // namespace

Trial run_off(TrialLog& log, int64_t batch_size, int segments) {
  std::vector<Contender> contenders = contenders_of(log, batch_size, segments);
  const auto count = [&] { return static_cast<int>(contenders.size()); };
  if (count() == 1) return contenders.front().trial;
  if (!log.allows(count() * least_rounds)) return *log.best();

  for (int round = 1; round <= most_rounds && count() > 1 && log.allows(count()); ++round) {
    run_round(contenders, round, log);
    if (round >= least_rounds) drop_beaten(contenders);
    // A steady drift then favours each end in turn.
    std::ranges::reverse(contenders);
  }
  return std::ranges::min_element(contenders, {}, &Contender::median)->trial;
}

}  // namespace composer::detail
