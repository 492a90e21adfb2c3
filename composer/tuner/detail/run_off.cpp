#include <composer/tuner/detail/run_off.h>

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include <fmt/format.h>

namespace composer::detail {
namespace {

constexpr size_t most_contenders = 3;
/// A trial that is slower than the best by more than this has lost for good.
constexpr double most_behind = 0.20;
constexpr size_t timings = 3;

struct Contender {
  Trial trial;
  std::array<double, timings> seconds{};

  double median() const {
    auto sorted = seconds;
    std::ranges::sort(sorted);
    return sorted[timings / 2];
  }
};

std::vector<Contender> contenders_of(const TrialLog& log) {
  const double slowest = log.best()->result->cost.step_seconds * (1 + most_behind);
  std::vector<Contender> contenders;
  for (const Trial& trial : log.trials()) {
    const double seconds = trial.result->cost.step_seconds;
    if (trial.result->completed() && seconds <= slowest) contenders.push_back({trial, {seconds}});
  }
  std::ranges::stable_sort(contenders, {}, [](const Contender& one) { return one.seconds[0]; });
  contenders.resize(std::min(contenders.size(), most_contenders));
  return contenders;
}

}  // namespace

Trial run_off(TrialLog& log) {
  std::vector<Contender> contenders = contenders_of(log);
  const auto needed = static_cast<int>(contenders.size() * (timings - 1));
  if (contenders.size() == 1 || !log.allows(needed)) return contenders.front().trial;

  for (size_t round = 1; round < timings; ++round) {
    for (auto& [trial, seconds] : contenders) {
      Trial again = trial;
      again.name += fmt::format("-again{}", round);
      const TrialResult& result = log.add(std::move(again));
      seconds[round] =
          result.completed() ? result.cost.step_seconds : std::numeric_limits<double>::infinity();
    }
  }
  return std::ranges::min_element(contenders, {}, &Contender::median)->trial;
}

}  // namespace composer::detail
