#include <composer/tuner/detail/searches.h>

#include <algorithm>
#include <ranges>
#include <tuple>
#include <vector>

namespace composer::detail {
namespace {

/// How far the cost model may be off: in memory, in the time of one candidate against another
/// with the same ranks and threads, and in time otherwise.
constexpr double memory_error = 0.10;
constexpr double time_error_within_layout = 0.15;
constexpr double time_error_across_layouts = 0.25;
/// After this many crashes, a lean trial tells whether they came from a lack of memory.
constexpr int crashes_before_check = 2;

/// The predicted part of a rank's memory that a candidate fills.
double fullness(const Trial& candidate, const Testbed& testbed) {
  return static_cast<double>(candidate.predicted->peak_bytes) /
         testbed.memory_of_rank(candidate.strategy);
}

const Trial& leanest(std::span<const Trial> candidates, const Testbed& testbed) {
  return *std::ranges::min_element(candidates, {},
                                   [&](const Trial& trial) { return fullness(trial, testbed); });
}

bool share_layout(const Strategy& a, const Strategy& b) {
  return a.nproc == b.nproc && a.num_threads == b.num_threads;
}

bool share_sharding(const Strategy& a, const Strategy& b) {
  return a.nproc == b.nproc && a.stage() == b.stage();
}

/// These may be a lack of memory in disguise: the kernel kills, and swapping takes for ever.
bool is_crash(TrialStatus status) {
  return status != TrialStatus::completed && status != TrialStatus::out_of_memory;
}

/// Tries the candidates that are worth it, judging by their predictions and by the trials so far.
class PrunedSearch {
 public:
  PrunedSearch(std::span<const Trial> candidates, const Testbed& testbed, int segments,
               TrialLog& log)
      : candidates_(candidates), testbed_(testbed), segments_(segments), log_(log) {}

  void run() {
    for (const Trial& candidate : candidates_) {
      if (log_.has_run(candidate) || !may_fit(candidate) || !may_win(candidate)) continue;
      const auto status = log_.run(candidate);
      if (!status) return;
      if (status != TrialStatus::completed) failures_.push_back(&candidate);
      if (!is_crash(*status)) continue;
      const auto any = [](const Trial& /*trial*/) { return true; };
      const auto alike = [&](const Trial& trial) {
        return share_sharding(trial.strategy, candidate.strategy);
      };
      if (crashes_however_lean(*status, any)) return;
      crashes_however_lean(*status, alike);
    }
    // That nothing fits is not said on a prediction alone.
    const Trial& last_hope = leanest(candidates_, testbed_);
    if (log_.best() == nullptr && !log_.has_run(last_hope)) log_.run(last_hope);
  }

 private:
  /// If trials in `scope` have crashed and none has completed, tries its plainest candidate: the
  /// leanest with the fewest ranks and the lowest stage. Returns whether that has crashed alike.
  template <class Scope>
  bool crashes_however_lean(TrialStatus crash, const Scope& scope) {
    int crashes = 0;
    for (const Trial& tried : log_.trials()) {
      if (!scope(tried)) continue;
      if (tried.result->completed()) return false;
      crashes += is_crash(tried.result->status) ? 1 : 0;
    }
    if (crashes < crashes_before_check) return false;

    const Trial& plainest = *std::ranges::min_element(candidates_, {}, [&](const Trial& trial) {
      return std::tuple(!scope(trial), is_too_large(trial), trial.strategy.ranks(),
                        trial.strategy.stage(), trial.predicted->peak_bytes);
    });
    if (!log_.has_run(plainest) && !log_.run(plainest)) return false;
    const TrialStatus status =
        std::ranges::find(log_.trials(), plainest.name, &Trial::name)->result->status;
    // It is slow, and its microbatch is odd: to fail in another way says nothing of the others.
    if (status == crash) failures_.push_back(&plainest);
    return status == crash;
  }

  bool is_too_large(const Trial& candidate) const {
    return fullness(candidate, testbed_) > 1 + memory_error;
  }

  bool may_fit(const Trial& candidate) const {
    return !is_too_large(candidate) && std::ranges::none_of(failures_, [&](const Trial* failed) {
      return share_sharding(failed->strategy, candidate.strategy) &&
             failed->predicted->peak_bytes <= candidate.predicted->peak_bytes;
    });
  }

  bool may_win(const Trial& candidate) const {
    const Trial* best = log_.best();
    if (best == nullptr) return true;
    // The prediction is corrected by how those of similar trials have turned out.
    std::vector<double> near;
    std::vector<double> far;
    for (const Trial& tried : log_.trials()) {
      if (!tried.result->completed()) continue;
      if (outworks(candidate.strategy, tried.strategy, testbed_.batch_size, segments_))
        return false;
      (share_layout(tried.strategy, candidate.strategy) ? near : far)
          .push_back(tried.result->cost.step_seconds / tried.predicted->step_seconds);
    }
    if (may_be_replayed(candidate.strategy)) return true;
    const double correction =
        near.empty() ? std::min(std::ranges::min(far), 1.0) / (1 + time_error_across_layouts)
                     : std::ranges::min(near) / (1 + time_error_within_layout);
    return candidate.predicted->step_seconds * correction < best->result->cost.step_seconds;
  }

  /// As a CUDA graph, which may be several times faster than predicted.
  bool may_be_replayed(const Strategy& strategy) const {
    return testbed_.gpus > 0 && strategy.ranks() == 1 &&
           strategy.microbatch_size(testbed_.batch_size) == testbed_.batch_size;
  }

  std::span<const Trial> candidates_;
  const Testbed& testbed_;
  int segments_;
  TrialLog& log_;
  /// Each rules out those of its ranks and stage that need as much memory.
  std::vector<const Trial*> failures_;
};

}  // namespace

bool outworks(const Strategy& a, const Strategy& b, int64_t batch_size, int segments) {
  return share_layout(a, b) && a.microbatch_size(batch_size) == b.microbatch_size(batch_size) &&
         a.recomputed_segments(segments) >= b.recomputed_segments(segments) &&
         (a.stage() == b.stage() || (a.stage() > b.stage() && b.stage() > 0));
}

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
  if (prune) {
    PrunedSearch(candidates, testbed, segments, log).run();
    return;
  }
  for (const Trial& candidate : candidates) {
    if (!log.run(candidate)) return;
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
