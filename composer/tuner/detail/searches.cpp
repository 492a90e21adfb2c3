#include <composer/tuner/detail/searches.h>

#include <algorithm>
#include <ranges>

namespace composer::detail {
namespace {

/// How far the cost model may be off: in memory, in the time of one candidate against another
/// with the same ranks and threads, and in time otherwise.
constexpr double memory_error = 0.10;
constexpr double time_error_within_layout = 0.05;
constexpr double time_error_across_layouts = 0.25;
/// After this many crashes or timeouts, a way of running is given up.
constexpr int most_failures = 2;

/// The predicted part of a rank's memory that a candidate fills.
double fullness(const Trial& candidate, const Testbed& testbed) {
  return static_cast<double>(candidate.predicted->peak_bytes) /
         testbed.memory_of_rank(candidate.strategy);
}

const Trial& leanest(std::span<const Trial> candidates, const Testbed& testbed) {
  return *std::ranges::min_element(candidates, {},
                                   [&](const Trial& trial) { return fullness(trial, testbed); });
}

/// Decides from predictions, and from the trials so far, whether a candidate is worth a trial.
class Pruner {
 public:
  Pruner(const Testbed& testbed, int segments, const TrialLog& log)
      : testbed_(testbed), segments_(segments), log_(log) {}

  bool admits(const Trial& candidate) const {
    return may_fit(candidate) && may_run(candidate) && may_win(candidate);
  }

 private:
  static bool share_layout(const Strategy& a, const Strategy& b) {
    return a.nproc == b.nproc && a.num_threads == b.num_threads;
  }
  static bool share_sharding(const Strategy& a, const Strategy& b) {
    return a.nproc == b.nproc && a.stage() == b.stage();
  }

  bool may_fit(const Trial& candidate) const {
    return fullness(candidate, testbed_) <= 1 + memory_error &&
           std::ranges::none_of(log_.trials(), [&](const Trial& tried) {
             return tried.result->status == TrialStatus::out_of_memory &&
                    share_sharding(tried.strategy, candidate.strategy) &&
                    tried.predicted->peak_bytes <= candidate.predicted->peak_bytes;
           });
  }

  bool may_run(const Trial& candidate) const {
    int failures = 0;
    for (const Trial& tried : log_.trials()) {
      if (!share_sharding(tried.strategy, candidate.strategy)) continue;
      if (tried.result->completed()) return true;
      if (tried.result->status != TrialStatus::out_of_memory) ++failures;
    }
    return failures < most_failures;
  }

  /// Whether `a` does all the work of `b`. Stage 1 may beat stage 0, since it divides the update.
  bool outworks(const Strategy& a, const Strategy& b) const {
    return share_layout(a, b) &&
           a.microbatch_size(testbed_.batch_size) == b.microbatch_size(testbed_.batch_size) &&
           a.recomputed_segments(segments_) >= b.recomputed_segments(segments_) &&
           (a.stage() == b.stage() || (a.stage() > b.stage() && b.stage() > 0));
  }

  bool may_win(const Trial& candidate) const {
    const Trial* best = log_.best();
    if (best == nullptr) return true;
    // The prediction is corrected by how those of similar trials have turned out.
    std::vector<double> near;
    std::vector<double> far;
    for (const Trial& tried : log_.trials()) {
      if (!tried.result->completed()) continue;
      if (outworks(candidate.strategy, tried.strategy)) return false;
      (share_layout(tried.strategy, candidate.strategy) ? near : far)
          .push_back(tried.result->cost.step_seconds / tried.predicted->step_seconds);
    }
    const double correction =
        near.empty() ? std::min(std::ranges::min(far), 1.0) / (1 + time_error_across_layouts)
                     : std::ranges::min(near) / (1 + time_error_within_layout);
    return candidate.predicted->step_seconds * correction < best->result->cost.step_seconds;
  }

  const Testbed& testbed_;
  int segments_;
  const TrialLog& log_;
};

}  // namespace

void search_stages(const SearchSpace& space, TrialLog& log) {
  const std::vector<int> stages = space.stages();
  for (const int stage : std::views::reverse(stages)) {
    const auto status = log.run(space.sharding_trial(stage));
    if (!status || status == TrialStatus::out_of_memory) return;
  }
}

void search_segments(const SearchSpace& space, int segments, TrialLog& log) {
  const auto keeping = [&](int kept) { return log.run(space.recompute_trial(kept, segments)); };
  if (const auto all = keeping(0); !all || all == TrialStatus::out_of_memory) return;
  if (const auto none = keeping(segments); !none || none == TrialStatus::completed) return;
  for (int low = 1, high = segments - 1; low <= high;) {
    const int kept = (low + high) / 2;
    const auto status = keeping(kept);
    if (!status) return;
    if (status == TrialStatus::completed) {
      low = kept + 1;
    } else {
      high = kept - 1;
    }
  }
}

void search_jointly(std::span<const Trial> candidates, const Testbed& testbed, int segments,
                    bool prune, TrialLog& log) {
  const Pruner pruner(testbed, segments, log);
  for (const Trial& candidate : candidates) {
    if ((!prune || pruner.admits(candidate)) && !log.run(candidate)) return;
  }
  // That nothing fits is not said on a prediction alone.
  const Trial& last_hope = leanest(candidates, testbed);
  if (log.best() == nullptr &&
      std::ranges::count(log.trials(), last_hope.name, &Trial::name) == 0) {
    log.run(last_hope);
  }
}

std::optional<Trial> choose_by_prediction(std::span<const Trial> candidates,
                                          const Testbed& testbed) {
  const auto safe = std::ranges::find_if(candidates, [&](const Trial& candidate) {
    return fullness(candidate, testbed) * (1 + memory_error) <= 1;
  });
  const Trial& chosen = safe != candidates.end() ? *safe : leanest(candidates, testbed);
  return fullness(chosen, testbed) <= 1 ? std::optional(chosen) : std::nullopt;
}

}  // namespace composer::detail
