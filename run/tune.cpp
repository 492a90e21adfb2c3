#include <composer/run/tune.h>

#include <composer/base/machine.h>
#include <composer/hparams/dump.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/run/detail/tuning/laboratory.h>
#include <composer/run/detail/tuning/project.h>
#include <composer/run/detail/tuning/summary.h>

namespace composer {
namespace {

void check_tunable(const RunHparams& run, const Tuner& tuner, const TuneOptions& options) {
  if (options.trial_command.empty()) throw ConfigError("tuning needs a trial_command");
  if (!run.train_dataset) throw ConfigError("tuning needs train_dataset");
  if (run.trainer.parallelism) {
    throw ConfigError(
        "the tuner cannot search with parallelism or inputs_split_mapping; remove that, or compare "
        "meshes with composer bench");
  }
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

/// Whether evaluation must be held to the winner's microbatch, which is known to fit.
bool must_split_evaluation(const RunHparams& run, const Strategy& winner) {
  const TrainerHparams& trainer = run.trainer;
  const bool evaluates = run.val_dataset || !run.evaluators.empty() || run.eval_train_batches > 0;
  if (!evaluates || trainer.device_eval_microbatch_size) return false;

  const int64_t batch_size = *trainer.train_batch_size;
  const int64_t size = winner.microbatch_size(batch_size);
  const bool is_memory_tight = run.process.memory_limit || size < winner.share(batch_size);
  return is_memory_tight && winner.share(trainer.eval_batch_size.value_or(batch_size)) > size;
}

RunHparams finished_run(const RunHparams& run, Strategy winner) {
  const int64_t batch_size = *run.trainer.train_batch_size;
  const int64_t size = winner.microbatch_size(batch_size);
  winner.tuning = {};
  // `auto` starts at the whole share too, and can still shrink.
  if (strategy_of(run).has_auto_microbatch() && size == winner.share(batch_size)) {
    winner.grad_accum = run.trainer.grad_accum;
    winner.device_train_microbatch_size = run.trainer.device_train_microbatch_size;
  }
  RunHparams best = with_strategy(run, winner);
  if (must_split_evaluation(run, winner)) best.trainer.device_eval_microbatch_size = size;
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
  if (run.deepspeed_config) {
    strategy.sharding = {.stage = run.deepspeed_config->zero_optimization.stage};
  }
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

TunedRun tune(const RunHparams& written, const TuneOptions& options) {
  const RunHparams run = detail::translated(written);
  Tuner tuner(strategy_of(run));
  check_tunable(run, tuner, options);
  detail::Project project(run, options);
  detail::Laboratory laboratory(run, options, project);
  const auto& limit = run.process.memory_limit;
  const Testbed testbed{
      .batch_size = *run.trainer.train_batch_size,
      .cpus = available_cpus(),
      .memory_limit = limit ? std::optional(limit->bytes) : std::nullopt,
      .machine_memory = available_memory(),
      .calibrate = [&](const CalibrationPlan& plan) { return laboratory.calibrate(plan); },
      .evaluate = [&](const Trial& trial) { return laboratory.evaluate(trial); },
      .on_notice = options.on_notice};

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
