#include <composer/run/tune.h>

#include <composer/base/detail/machine.h>
#include <composer/hparams/dump.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/run/detail/tuning/laboratory.h>
#include <composer/run/detail/tuning/project.h>
#include <composer/run/detail/tuning/summary.h>
#include <composer/run/detail/uses_gpu.h>

namespace composer {
namespace {

void check_tunable(const RunHparams& run, const TuneOptions& options) {
  if (options.trial_command.empty()) throw ConfigError("tuning needs a trial_command");
  if (!run.train_dataset) throw ConfigError("tuning needs train_dataset");
  if (run.trainer.parallelism) {
    throw ConfigError(
        "the tuner cannot search with parallelism or inputs_split_mapping; remove that, or compare "
        "meshes with composer bench");
  }
  // It throws if the device is missing. Otherwise only the trials may touch a GPU.
  if (run.device && !detail::uses_gpu(run)) run.device.build();
  if (const int ranks = run.nproc.value_or(1); ranks > *run.trainer.train_batch_size) {
    throw ConfigError("train_batch_size is {}, too few for {} ranks; raise it, or use fewer ranks",
                      *run.trainer.train_batch_size, ranks);
  }
}

std::optional<int64_t> memory_limit_of(const RunHparams& run) {
  const auto& limit =
      detail::uses_gpu(run) ? run.process.gpu_memory_limit : run.process.memory_limit;
  return limit ? std::optional(limit->bytes) : std::nullopt;
}

/// Whether evaluation must be held to the winner's microbatch, which is known to fit.
bool must_split_evaluation(const RunHparams& run, const Strategy& winner) {
  const TrainerHparams& trainer = run.trainer;
  const bool evaluates = run.val_dataset || !run.evaluators.empty() || run.eval_train_batches > 0;
  if (!evaluates || trainer.device_eval_microbatch_size) return false;

  const int64_t batch_size = *trainer.train_batch_size;
  const int64_t size = winner.microbatch_size(batch_size);
  const bool is_memory_tight = memory_limit_of(run) || size < winner.share(batch_size);
  return is_memory_tight && winner.share(trainer.eval_batch_size.value_or(batch_size)) > size;
}

RunHparams finished_run(const RunHparams& run, Strategy winner) {
  const int64_t batch_size = *run.trainer.train_batch_size;
  const int64_t size = winner.microbatch_size(batch_size);
  winner.tuning = {};
  // `auto` starts at the whole share too, and can still shrink.
  if (detail::strategy_of(run).has_auto_microbatch() && size == winner.share(batch_size)) {
    winner.grad_accum = run.trainer.grad_accum;
    winner.device_train_microbatch_size = run.trainer.device_train_microbatch_size;
  }
  RunHparams best = detail::with_strategy(run, winner);
  if (must_split_evaluation(run, winner)) best.trainer.device_eval_microbatch_size = size;
  return best;
}

}  // namespace

Strategy detail::strategy_of(const RunHparams& run) {
  const TrainerHparams& trainer = run.trainer;
  Strategy strategy{.sharding = trainer.sharding,
                    .recompute = trainer.recompute,
                    .grad_accum = trainer.grad_accum,
                    .device_train_microbatch_size = trainer.device_train_microbatch_size,
                    .num_threads = run.process.num_threads,
                    .nproc = run.nproc,
                    .tuning = run.tuning};
  if (run.deepspeed_config) {
    strategy.sharding = {.stage = run.deepspeed_config->zero_optimization.stage};
  }
  return strategy;
}

RunHparams detail::with_strategy(RunHparams run, const Strategy& strategy) {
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

TunedRun tune(const RunHparams& written, const TuneOptions& options) {
  const RunHparams run = detail::translated(written);
  Tuner tuner(detail::strategy_of(run));
  check_tunable(run, options);
  if (run.process.gpu_memory_limit && !detail::uses_gpu(run) && options.on_notice) {
    options.on_notice(
        "gpu_memory_limit has no effect, since the run is on the CPU; use memory_limit");
  }
  detail::Project project(run, options);
  detail::Laboratory laboratory(run, options, project);
  Testbed testbed{.batch_size = *run.trainer.train_batch_size,
                  .cpus = detail::available_cpus(),
                  .gpus = detail::uses_gpu(run) ? detail::gpu_count() : 0,
                  .memory_limit = memory_limit_of(run),
                  .machine_memory = detail::available_memory(),
                  .evaluate = [&](const Trial& trial) { return laboratory.evaluate(trial); },
                  .on_notice = options.on_notice};
  testbed.calibrate = [&](const detail::CalibrationPlan& plan) {
    detail::Calibration calibration = laboratory.calibrate(plan);
    // Asking a GPU for its free memory would take some of it for good, so the probe has asked.
    if (testbed.gpus > 0) {
      testbed.machine_memory = calibration.gpu_room;
      if (testbed.memory_limit > calibration.gpu_room) testbed.memory_limit.reset();
    }
    return calibration;
  };

  TunedRun tuned{.search = tuner.tune(testbed)};
  const TuningResult& search = tuned.search;
  tuned.summary =
      detail::summarize(search, testbed, project.calibration()->segments, project.seconds_spent());
  project.publish("summary.txt", tuned.summary + "\n" + detail::list_trials(search));
  project.finish(search, testbed);
  if (!search.best) detail::throw_why_no_winner(search, testbed);
  tuned.best = finished_run(run, search.best->strategy);
  project.publish("best.yaml", dump(tuned.best));
  return tuned;
}

}  // namespace composer
