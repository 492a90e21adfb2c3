#include <composer/tuner/tuner.h>

#include <algorithm>
#include <span>
#include <utility>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/tuner/detail/run_off.h>
#include <composer/tuner/detail/searches.h>

namespace composer {
namespace {

using detail::SearchSpace;

void note_idle_keys(const Strategy& given, const SearchSpace& space,
                    std::vector<std::string>& notices) {
  if (given.sharding && !given.sharding->tuning_range.empty() && !space.varies(Dimension::stage)) {
    notices.emplace_back("sharding.tuning_range has no effect without sharding.enable_tuning");
  }
  if (space.was_asked_for(Dimension::stage) && space.never_shards()) {
    notices.emplace_back(
        "tuning the sharding stage has no effect on one rank; start several with -n, or add ranks "
        "to tuning.dimensions");
  }
  if (given.nproc && space.varies(Dimension::ranks)) {
    notices.emplace_back("-n and nproc have no effect, since tuning.dimensions lists ranks");
  }
  if (given.num_threads && space.varies(Dimension::threads)) {
    notices.emplace_back("num_threads has no effect, since tuning.dimensions lists threads");
  }

  const TuningHparams& tuning = given.tuning;
  const TuningHparams defaults;
  if (tuning.mode == TuningMode::cost_model &&
      (tuning.profile_start_step != defaults.profile_start_step ||
       tuning.profile_end_step != defaults.profile_end_step ||
       tuning.max_num_trial != defaults.max_num_trial || tuning.early_stop || !tuning.prune)) {
    notices.emplace_back(
        "COSTMODEL runs no trials, so the profile steps, max_num_trial, early_stop and prune have "
        "no effect");
  } else if (!tuning.prune && space.is_one_pass()) {
    notices.emplace_back("tuning.prune has no effect on the search of one pass");
  }
}

void note_changed_result(const Strategy& given, const Strategy& winner, int64_t batch_size,
                         const detail::Calibration& calibration,
                         std::vector<std::string>& notices) {
  const int64_t before = given.microbatch_size(batch_size);
  const int64_t after = winner.microbatch_size(batch_size);
  if (before == after) return;
  if (calibration.has_batch_norm) {
    notices.push_back(fmt::format(
        "the winner changes BatchNorm's batch on a rank from {} samples to {}, which can change "
        "what the model learns; the global batch is still {}",
        before, after, batch_size));
  }
  if (calibration.loss_couples_samples) {
    notices.push_back(fmt::format(
        "with the winner the loss compares {} samples at a time, and not {}", after, before));
  }
}

void announce(std::span<const std::string> notices, const Testbed& testbed) {
  if (testbed.on_notice) std::ranges::for_each(notices, testbed.on_notice);
}

}  // namespace

int64_t Testbed::memory_of_rank(const Strategy& strategy) const {
  const int64_t sharers = gpus > 0 ? detail::divide_up(strategy.ranks(), gpus) : strategy.ranks();
  return memory_limit.value_or(machine_memory / sharers);
}

Tuner::Tuner(Strategy strategy) : given_(validated(std::move(strategy))), strategy_(given_) {
  if (given_.sharding && given_.sharding->enable_tuning) passes_.emplace_back("sharding");
  if (given_.recompute && given_.recompute->enable_tuning) passes_.emplace_back("recompute");
}

bool Tuner::needs_cost_model() const {
  return given_.tuning.mode == TuningMode::cost_model || !SearchSpace(given_).is_one_pass();
}

TuningResult Tuner::tune(const Testbed& testbed) {
  const TuningHparams& hparams = given_.tuning;
  const bool profiles = hparams.mode == TuningMode::profile;
  if (testbed.batch_size < 1 || testbed.cpus < 1 || !testbed.calibrate ||
      (profiles && !testbed.evaluate)) {
    throw ConfigError("a Testbed needs a batch size, CPUs, `calibrate` and `evaluate`");
  }

  SearchSpace space(given_);
  const detail::CalibrationPlan plan = space.calibration_plan(testbed);
  const detail::Calibration calibration =
      testbed.calibrate(needs_cost_model() ? plan : detail::CalibrationPlan{});
  TuningResult result{.notices = space.narrow_to(calibration)};
  note_idle_keys(given_, space, result.notices);
  if (testbed.gpus > 0 && !profiles) {
    result.notices.emplace_back(
        "COSTMODEL knows neither CUDA graphs nor how a GPU overlaps its work; PROFILE measures "
        "both");
  }
  const size_t first_notices = result.notices.size();
  announce(result.notices, testbed);
  if (needs_cost_model()) result.untried = space.candidates(testbed, calibration);

  detail::TrialLog log(hparams, testbed);
  if (!profiles) {
    result.best = detail::choose_by_prediction(result.untried, testbed);
  } else if (!space.is_one_pass()) {
    detail::search_jointly(result.untried, testbed, calibration.segments, hparams.prune, log);
  } else if (space.varies(Dimension::stage)) {
    detail::search_stages(space, log);
  } else if (calibration.segments > 0) {
    detail::search_segments(space, calibration.segments, log);
  }

  if (log.best() != nullptr) {
    result.best = hparams.prune && !space.is_one_pass()
                      ? detail::run_off(log, testbed.batch_size, calibration.segments)
                      : *log.best();
  }
  result.trials = log.trials();
  std::erase_if(result.untried, [&](const Trial& candidate) { return log.has_run(candidate); });
  if (const auto key = log.ended_by()) {
    result.was_cut_short = true;
    result.notices.push_back(fmt::format("the search has ended at {}", *key));
  }
  if (result.best) {
    const Strategy& winner = result.best->strategy;
    note_changed_result(given_, winner, testbed.batch_size, calibration, result.notices);
    if (hparams.run_after_tuning) strategy_ = winner;
  }
  announce(std::span(result.notices).subspan(first_notices), testbed);
  return result;
}

}  // namespace composer
