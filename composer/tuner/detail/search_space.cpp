#include <composer/tuner/detail/search_space.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

using enum Dimension;

std::vector<Dimension> left_open_by(const Strategy& strategy) {
  std::vector<Dimension> open;
  if (!strategy.sharding) open.push_back(stage);
  if (!strategy.recompute) open.push_back(recompute);
  if (!strategy.device_train_microbatch_size && strategy.grad_accum == CountOrAuto{}) {
    open.push_back(microbatch);
  }
  if (!strategy.num_threads) open.push_back(threads);
  if (!strategy.nproc) open.push_back(ranks);
  return open;
}

Strategy with_stage(Strategy strategy, int number) {
  if (number == 0 && !strategy.sharding) return strategy;
  if (!strategy.sharding) strategy.sharding.emplace();
  strategy.sharding->enable = true;
  strategy.sharding->stage = number;
  return strategy;
}

/// `kept` segments in a row keep their activations.
Strategy with_kept(Strategy strategy, int first, int kept, int segments) {
  if (kept == segments && !strategy.recompute) return strategy;
  if (!strategy.recompute) strategy.recompute.emplace();
  strategy.recompute->enable = kept < segments;
  std::vector<int>& listed = strategy.recompute->no_recompute_segments;
  listed.resize(kept < segments ? kept : 0);
  std::iota(listed.begin(), listed.end(), first);
  return strategy;
}

/// `most`, its half, and so on down to `least`.
std::vector<int64_t> halvings(int64_t most, int64_t least) {
  std::vector<int64_t> counts{most};
  while (counts.back() > least) counts.push_back(divide_up(counts.back(), 2));
  return counts;
}

std::string joint_name(const Strategy& strategy, const Testbed& testbed, int segments) {
  return fmt::format("trial-n{}-t{}-stage{}-recompute{}-mb{}", strategy.ranks(),
                     strategy.threads(testbed.cpus), strategy.stage(),
                     strategy.recomputed_segments(segments),
                     strategy.microbatch_size(testbed.batch_size));
}

}  // namespace

SearchSpace::SearchSpace(const Strategy& given)
    : base_(given), dimensions_(given.tuning.dimensions) {
  if (base_.sharding) {
    if (std::exchange(base_.sharding->enable_tuning, false)) dimensions_.push_back(stage);
    tuning_range_ = std::exchange(base_.sharding->tuning_range, {});
  }
  if (base_.recompute && std::exchange(base_.recompute->enable_tuning, false)) {
    dimensions_.push_back(recompute);
  }
  is_one_pass_ = given.tuning.dimensions.empty() && dimensions_.size() == 1;
  is_default_ = dimensions_.empty();
  if (is_default_) dimensions_ = left_open_by(given);
  // A cost can be predicted only for a definite size.
  if (given.has_auto_microbatch() && !is_one_pass_) dimensions_.push_back(microbatch);
}

bool SearchSpace::varies(Dimension dimension) const {
  return std::ranges::count(dimensions_, dimension) > 0;
}

std::vector<int> SearchSpace::stages() const {
  std::set<int> distinct(tuning_range_.begin(), tuning_range_.end());
  if (distinct.empty()) distinct = {0, 1, 2, 3};
  if (never_shards()) return {*distinct.begin()};
  return {distinct.begin(), distinct.end()};
}

Trial SearchSpace::sharding_trial(int number) const {
  return {fmt::format("trial-sharding-stage{}", number), with_stage(base_, number)};
}

Trial SearchSpace::recompute_trial(int kept, int segments) const {
  std::string name = fmt::format("trial-recompute-part-segments-idx{}", kept);
  if (kept == 0) name = "trial-recompute-all-segments";
  if (kept == segments) name = "trial-recompute-none-segments";
  return {std::move(name), with_kept(base_, 0, kept, segments)};
}

std::vector<std::string> SearchSpace::narrow_to(const Calibration& calibration) {
  std::vector<std::string> notices;
  if (was_asked_for(recompute) && calibration.segments == 0) {
    notices.emplace_back(
        "recompute cannot be tuned, since the model marks no segments; name some in "
        "recompute.checkpoints");
  }
  if (calibration.loss_couples_samples && is_default_) {
    std::erase(dimensions_, ranks);
    if (!base_.has_auto_microbatch()) std::erase(dimensions_, microbatch);
    notices.emplace_back(
        "this model's loss compares samples, so the search does not split the batch; to allow "
        "that, list microbatch and ranks in tuning.dimensions");
  }
  return notices;
}

std::vector<Strategy> SearchSpace::layouts(const Testbed& testbed) const {
  const bool on_gpus = testbed.gpus > 0;
  std::set<int> rank_counts{base_.ranks()};
  if (varies(ranks)) {
    const int degree = base_.sharding ? base_.sharding->degree.value_or(1) : 1;
    const int devices = on_gpus ? testbed.gpus : testbed.cpus;
    if (degree > devices) {
      throw ConfigError(
          "sharding.degree is {}, but the search starts no more ranks than the {} {}; lower it, "
          "or fix the ranks with -n",
          degree, devices, on_gpus ? "GPUs" : "CPUs");
    }
    const int least_each = on_gpus || varies(threads) ? 1 : base_.num_threads.value_or(1);
    const auto most = std::min<int64_t>(devices / least_each, testbed.batch_size);
    rank_counts = {degree, std::max<int>(degree, most / degree * degree)};
    for (int count = degree; count <= most; count *= 2) rank_counts.insert(count);
  } else if (base_.ranks() % base_.degree() != 0) {
    throw ConfigError("sharding.degree is {}, but must divide the {} ranks; change it or -n",
                      base_.degree(), base_.ranks());
  }

  std::vector<Strategy> found;
  for (const int count : rank_counts) {
    Strategy strategy = base_;
    if (varies(ranks)) strategy.nproc = count;
    // The CPU's threads do next to nothing for a GPU's step.
    if (on_gpus ? !was_asked_for(threads) : !varies(threads)) {
      found.push_back(std::move(strategy));
      continue;
    }
    for (const int64_t each : halvings(std::max(1, testbed.cpus / count), 1)) {
      found.emplace_back(strategy).num_threads = static_cast<int>(each);
    }
  }
  return found;
}

CalibrationPlan SearchSpace::calibration_plan(const Testbed& testbed) const {
  std::set<int> thread_counts;
  std::set<int> rank_counts;
  for (const Strategy& strategy : layouts(testbed)) {
    thread_counts.insert(strategy.threads(testbed.cpus));
    rank_counts.insert({strategy.ranks(), strategy.degree()});
  }
  rank_counts.erase(1);
  return {{thread_counts.begin(), thread_counts.end()}, {rank_counts.begin(), rank_counts.end()}};
}

std::vector<Strategy> SearchSpace::stage_choices(const Strategy& strategy) const {
  if (!varies(stage)) return {strategy};
  std::vector<Strategy> choices;
  for (const int number : stages()) {
    choices.push_back(with_stage(strategy, number));
    // Alone, a rank runs all stages alike.
    if (strategy.degree() == 1) break;
  }
  return choices;
}

// The last segments are the ones to keep: backward frees theirs before it recomputes any.
std::vector<Strategy> SearchSpace::recompute_choices(const Strategy& strategy, int segments) const {
  if (!varies(recompute)) return {strategy};
  std::vector<Strategy> choices;
  for (int kept = segments; kept >= 0; --kept) {
    // Smaller microbatches already give the steps in between.
    if (varies(microbatch) && kept != segments && kept != segments / 2 && kept != 0) continue;
    choices.push_back(with_kept(strategy, segments - kept, kept, segments));
  }
  return choices;
}

std::vector<Strategy> SearchSpace::microbatch_choices(const Strategy& strategy, int64_t batch_size,
                                                      int64_t least) const {
  if (!varies(microbatch)) return {strategy};
  std::vector<Strategy> choices;
  for (const int64_t size : halvings(strategy.share(batch_size), least)) {
    Strategy& choice = choices.emplace_back(strategy);
    choice.grad_accum = {};
    choice.device_train_microbatch_size = CountOrAuto{size};
  }
  return choices;
}

std::vector<Trial> SearchSpace::candidates(const Testbed& testbed,
                                           const Calibration& calibration) const {
  const int segments = calibration.segments;
  std::vector<Trial> found;
  if (is_one_pass_ && varies(stage)) {
    for (const int number : stages()) found.push_back(sharding_trial(number));
  } else if (is_one_pass_) {
    for (int kept = segments; kept >= 0; --kept) found.push_back(recompute_trial(kept, segments));
  } else {
    // One sample has no statistics.
    const int64_t least = calibration.has_batch_norm ? 2 : 1;
    for (const Strategy& layout : layouts(testbed)) {
      for (const Strategy& staged : stage_choices(layout)) {
        for (const Strategy& planned : recompute_choices(staged, segments)) {
          for (const Strategy& strategy : microbatch_choices(planned, testbed.batch_size, least)) {
            found.push_back({joint_name(strategy, testbed, segments), strategy});
          }
        }
      }
    }
  }
  for (Trial& trial : found) {
    trial.predicted = predict_cost(calibration, trial.strategy, testbed.batch_size, testbed.cpus);
  }
  std::ranges::stable_sort(found, {},
                           [](const Trial& trial) { return trial.predicted->step_seconds; });
  return found;
}

}  // namespace composer::detail
