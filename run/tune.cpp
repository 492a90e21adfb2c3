#include <composer/run/tune.h>

#include <csignal>
#include <utility>

#include <composer/base/machine.h>
#include <composer/base/stopwatch.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/distributed/launcher.h>
#include <composer/hparams/dump.h>
#include <composer/run/detail/steps_only.h>
#include <composer/run/detail/tuning/project.h>
#include <composer/run/detail/tuning/records.h>
#include <composer/run/detail/tuning/summary.h>
#include <composer/run/detail/tuning/trial_folder.h>

namespace composer {
namespace {

namespace protocol = detail::trial_protocol;

/// Returns whether synthetic data now stands in for real data.
bool prefer_synthetic_data(RunHparams& run) {
  auto* mixin = run.train_dataset.find<SyntheticHparams>();
  return mixin != nullptr && !run.tuning.real_data && !std::exchange(mixin->use_synthetic, true);
}

/// A rank that the user has interrupted says nothing about its strategy.
bool was_interrupted(int exit_status) {
  const int signal = exit_status - signal_status_base;
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

/// Runs probes and trials in new processes, unless the project has their results.
class Laboratory {
 public:
  Laboratory(RunHparams run, const TuneOptions& options, detail::Project& project)
      : run_(std::move(run)), options_(options), project_(project) {
    if (prefer_synthetic_data(run_) && run_.process.memory_limit) {
      notice("trials use synthetic data; set tuning.real_data to count the real data's memory");
    }
    detail::reduce_to_steps(run_, run_.tuning.profile_end_step);
    run_.trainer.seed = run_.trainer.seed.value_or(0);
    run_.tuning.enable = false;
  }

  Calibration calibrate(const CalibrationPlan& plan) {
    if (auto known = project_.calibration()) return *std::move(known);
    const Stopwatch watch;
    if (!plan.thread_counts.empty()) notice("calibrating the cost model");
    Calibration calibration = probe(
        "calibration", 1, {{"task", protocol::probe_model}, {"thread_counts", plan.thread_counts}});
    for (const int ranks : plan.rank_counts) {
      calibration.links.push_back(probe(fmt::format("calibration-ranks{}", ranks), ranks,
                                        {{"task", protocol::probe_link}}));
    }
    project_.record(calibration, watch.seconds());
    return calibration;
  }

  TrialResult evaluate(Trial trial) {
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

  void notice(std::string_view text) const {
    if (options_.on_notice) options_.on_notice(text);
  }

 private:
  void show(const Trial& trial) const {
    if (options_.on_trial) options_.on_trial(trial);
  }

  nlohmann::json probe(const std::string& name, int ranks, const nlohmann::json& task) const {
    RunHparams run = run_;
    run.nproc = ranks;
    const detail::TrialFolder folder(project_.path() / name, run_.tuning.debug);
    auto [result, exit_status, answer] = folder.run(options_.trial_command, run, task);
    if (result.completed()) return std::move(answer);
    if (exit_status == protocol::bad_config_status) throw ConfigError("{}", result.error);
    if (result.status == TrialStatus::out_of_memory) {
      throw OutOfMemoryError(
          "no strategy fits this machine, as not even a few samples do; use a "
          "smaller model. The probe ran {}",
          result.error);
    }
    throw Error("the tuner's first look at the run has failed: {}", result.error);
  }

  TrialResult run_trial(const Trial& trial) const {
    Strategy strategy = trial.strategy;
    strategy.tuning = run_.tuning;
    const detail::TrialFolder folder(project_.path() / trial.name, run_.tuning.debug);
    auto [result, exit_status, answer] = folder.run(
        options_.trial_command, with_strategy(run_, strategy), {{"task", protocol::time_steps}});
    if (was_interrupted(exit_status)) {
      throw Error("{} was interrupted; run the same command to go on", trial.name);
    }
    if (result.completed()) result.cost = answer;
    folder.record(result);
    return std::move(result);
  }

  RunHparams run_;
  const TuneOptions& options_;
  detail::Project& project_;
};

void check_tunable(const RunHparams& run, const Tuner& tuner, const TuneOptions& options) {
  if (options.trial_command.empty()) throw ConfigError("tuning needs a trial_command");
  if (!run.train_dataset) throw ConfigError("tuning needs train_dataset");
  const at::Device device = run.device ? run.device.build()->torch_device : default_device();
  if (!device.is_cpu() && tuner.needs_cost_model()) {
    throw ConfigError(
        "the cost model knows only CPU memory; on a GPU, use tuning.mode PROFILE, and give one of "
        "sharding and recompute enable_tuning");
  }
  if (const int ranks = run.nproc.value_or(1); ranks > *run.trainer.train_batch_size) {
    throw ConfigError("train_batch_size is {}, too few for {} ranks; raise it, or use fewer ranks",
                      *run.trainer.train_batch_size, ranks);
  }
}

RunHparams finished_run(const RunHparams& run, Strategy winner) {
  winner.tuning = {};
  RunHparams best = with_strategy(run, winner);
  // What fits in training then fits in evaluation too.
  const int64_t size = winner.microbatch_size(*run.trainer.train_batch_size);
  const bool evaluates = run.val_dataset || !run.evaluators.empty();
  const int64_t eval_size =
      winner.share(run.trainer.eval_batch_size.value_or(*run.trainer.train_batch_size));
  if (evaluates && !run.trainer.device_eval_microbatch_size && size < eval_size &&
      (run.process.memory_limit || size < winner.share(*run.trainer.train_batch_size))) {
    best.trainer.device_eval_microbatch_size = size;
  }
  return best;
}

}  // namespace

Strategy strategy_of(const RunHparams& run) {
  const TrainerHparams& trainer = run.trainer;
  Strategy strategy{.sharding = trainer.sharding,
                    .recompute = trainer.recompute,
                    .grad_accum = trainer.grad_accum,
                    .device_train_microbatch_size = trainer.device_train_microbatch_size,
                    .num_threads = run.process.num_threads,
                    .nproc = run.nproc,
                    .tuning = run.tuning};
  if (run.deepspeed_config)
    strategy.sharding = {.stage = run.deepspeed_config->zero_optimization.stage};
  return strategy;
}

RunHparams with_strategy(RunHparams run, const Strategy& strategy) {
  run.deepspeed_config.reset();
  run.trainer.sharding = strategy.sharding;
  run.trainer.recompute = strategy.recompute;
  run.trainer.grad_accum = strategy.grad_accum;
  run.trainer.device_train_microbatch_size = strategy.device_train_microbatch_size;
  run.process.num_threads = strategy.num_threads;
  run.nproc = strategy.nproc;
  run.tuning = strategy.tuning;
  return run;
}

TunedRun tune(const RunHparams& run, const TuneOptions& options) {
  Tuner tuner(strategy_of(validated(run)));
  check_tunable(run, tuner, options);
  detail::Project project(run, options);
  Laboratory laboratory(run, options, project);
  const auto& limit = run.process.memory_limit;
  const Testbed testbed{
      .batch_size = *run.trainer.train_batch_size,
      .cpus = available_cpus(),
      .memory_limit = limit ? std::optional(limit->bytes) : std::nullopt,
      .machine_memory = available_memory(),
      .calibrate = [&](const CalibrationPlan& plan) { return laboratory.calibrate(plan); },
      .evaluate = [&](const Trial& trial) { return laboratory.evaluate(trial); }};

  TunedRun tuned{.search = tuner.tune(testbed)};
  const TuningResult& search = tuned.search;
  for (const std::string& text : search.notices) laboratory.notice(text);
  if (search.best) tuned.best = finished_run(run, search.best->strategy);
  tuned.summary =
      detail::summarize(search, testbed, project.calibration()->segments, project.seconds_spent());
  project.publish("summary.txt", tuned.summary + "\n" + detail::list_trials(search));
  project.publish("best.yaml", search.best ? dump(tuned.best) : "");
  project.finish(search, testbed);
  if (!search.best) detail::explain_failure(search, testbed);
  return tuned;
}

}  // namespace composer
