#include <composer/run/detail/tuning/laboratory.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <utility>

#include <composer/base/detail/stopwatch.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/run/detail/tuning/records.h>
#include <composer/run/detail/tuning/stand_in.h>

namespace composer::detail {
namespace {

using namespace trial_protocol;

/// A rank that the user has interrupted says nothing about its strategy.
bool was_interrupted(int exit_status) {
  const int signal = exit_status - signal_status_base;
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

}  // namespace

Laboratory::Laboratory(const RunHparams& run, const TuneOptions& options, Project& project)
    : run_(trial_run(run)), data_run_(data_probe_run(run)), options_(options), project_(project) {}

Calibration Laboratory::calibrate(const CalibrationPlan& plan) {
  if (auto known = project_.calibration()) return *std::move(known);
  const Stopwatch watch;
  if (!plan.thread_counts.empty()) project_.notice("calibrating the cost model");
  const Calibration real = weigh_real_data();
  Calibration calibration = probe("calibration", loading_like(real), 1,
                                  {{"task", probe_model}, {"thread_counts", plan.thread_counts}});
  calibration.fixed_bytes = std::max(calibration.fixed_bytes, real.fixed_bytes);
  calibration.opening_bytes = std::max(calibration.opening_bytes, real.opening_bytes);
  for (const int ranks : plan.rank_counts) {
    calibration.links.push_back(
        probe(fmt::format("calibration-ranks{}", ranks), run_, ranks, {{"task", probe_link}}));
  }
  project_.record(calibration, watch.seconds());
  return calibration;
}

TrialResult Laboratory::evaluate(Trial trial) {
  trial.result = project_.result_of(trial);
  if (!trial.result) {
    show(trial);
    const Stopwatch watch;
    trial.result = run_trial(trial);
    project_.record(trial, watch.seconds());
  }
  show(trial);
  return *trial.result;
}

Calibration Laboratory::weigh_real_data() const {
  if (!data_run_) return {};
  RunHparams run = *data_run_;
  run.nproc = 1;
  const TrialFolder folder(project_.path() / "calibration-data", run.tuning.debug);
  const TrialFolder::Outcome outcome = attempt(folder, run, {{"task", probe_data}});
  if (outcome.result.completed()) return outcome.answer;
  project_.notice(fmt::format("the real data's memory is not counted, since it did not open: {}",
                              outcome.result.error));
  return {};
}

nlohmann::json Laboratory::probe(const std::string& name, RunHparams run, int ranks,
                                 const nlohmann::json& task) const {
  run.nproc = ranks;
  const TrialFolder folder(project_.path() / name, run.tuning.debug);
  auto [result, exit_status, answer] = attempt(folder, run, task);
  if (result.completed()) return std::move(answer);
  if (result.status == TrialStatus::invalid) throw ConfigError("{}", result.error);
  if (result.status == TrialStatus::out_of_memory) {
    throw OutOfMemoryError(
        "no strategy fits this machine, as not even a few samples do; use a smaller model\n"
        "The probe's error: {}",
        result.error);
  }
  throw Error("the tuner's first look at the run has failed: {}", result.error);
}

TrialFolder::Outcome Laboratory::attempt(const TrialFolder& folder, const RunHparams& run,
                                         const nlohmann::json& task) const {
  TrialFolder::Outcome outcome = folder.run(options_.trial_command, run, task);
  if (was_interrupted(outcome.exit_status)) {
    throw Error("the search was interrupted; run the same command to go on");
  }
  return outcome;
}

TrialResult Laboratory::run_trial(const Trial& trial) const {
  const Calibration calibration = project_.calibration().value();
  Strategy strategy = trial.strategy;
  strategy.tuning = run_.tuning;
  const TrialFolder folder(project_.path() / trial.name, run_.tuning.debug);
  auto [result, exit_status, answer] =
      attempt(folder, with_strategy(loading_like(calibration), strategy),
              {{"task", time_steps},
               {"fixed_bytes", std::llround(calibration.fixed_bytes)},
               {"opening_bytes", std::llround(calibration.opening_bytes)}});
  if (result.completed()) result.cost = answer;
  folder.record(result);
  return std::move(result);
}

RunHparams Laboratory::loading_like(const Calibration& real) const {
  RunHparams run = run_;
  if (real.loader_threads > 0) run.trainer.dataloader.num_workers = real.loader_threads;
  return run;
}

void Laboratory::show(const Trial& trial) const {
  if (options_.on_trial) options_.on_trial(trial);
}

}  // namespace composer::detail
