#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/base/detail/store.h>
#include <composer/callbacks/loggers/jsonl.h>
#include <composer/cli/command_line.h>
#include <composer/cli/rank.h>
#include <composer/cli/run_folder.h>
#include <composer/cli/runs.h>
#include <composer/cli/stop_on_signal.h>
#include <composer/cli/tune.h>
#include <composer/hparams/dump.h>
#include <composer/run/assemble.h>
#include <composer/run/load_run.h>
#include <composer/trainer/detail/rank_count.h>

namespace composer::cli {
namespace {

std::vector<Option> train_options() {
  using enum Option::Value;
  return with_launch_options(
      {{"validate", "Check the run, touching no data, device or network"},
       {"dump", "Write the run with every key resolved", optional, "FILE", 'd'},
       {"save_template", "Write a commented file to start from", optional, "FILE", 's'},
       {"concise", "Leave the comments out of the template", none, "", 'c'}});
}

void check_options(const CommandLine& line) {
  if (line.has("concise") && !line.has("save_template")) {
    throw ConfigError("--concise shortens a template; add --save_template");
  }
  if (line.has("save_template") && (line.has("dump") || line.has("validate"))) {
    throw ConfigError("--save_template cannot go with --dump or --validate; run them apart");
  }
  if (const auto name = line.value("dump"); name && name->find('=') != std::string::npos) {
    throw ConfigError("--dump would write a file named '{0}'; for an override, write --{0}", *name);
  }
}

void emit(const std::string& destination, const std::string& text) {
  if (destination == "-") {
    fmt::print("{}", text);
  } else {
    make_room_for(detail::expand_home(destination));
    detail::write_file(detail::expand_home(destination), text);
  }
}

void note_idle_keys(const RunHparams& run) {
  if (!run.saves() && run.save != CheckpointSaverHparams{}) {
    print_notice("the save_ keys have no effect without save_folder");
  }
  const LoadHparams& load = run.trainer.load;
  if (!load.load_path && load != LoadHparams{.autoresume = load.autoresume}) {
    print_notice("the load_ keys have no effect without load_path");
  }
}

void print_progress(const Timestamp& start, const Timestamp& end, double seconds, bool stopped) {
  const int64_t batches = end.batch - start.batch;
  if (batches == 0) {
    fmt::print("There is nothing to train: the run has ended at batch {}\n", end.batch);
    return;
  }
  const int64_t samples = end.sample - start.sample;
  fmt::print("{} {} batch{} ({} samples) in {:.1f} s, at {:.0f} samples/s{}\n",
             stopped ? "Stopped after" : "Trained", batches, batches == 1 ? "" : "es", samples,
             seconds, samples / (end.total_seconds - start.total_seconds),
             start.batch == 0 ? "" : fmt::format(", up to batch {}", end.batch));
}

void print_results(const State& state, const RunHparams& run) {
  fmt::print("  loss/train/total  {:.4f}\n", state.loss.read());
  for (const auto& [label, scores] : state.eval_scores) {
    for (const auto& [name, value] : scores) {
      if (!std::isnan(value)) fmt::print("  metrics/{}/{}  {:.4f}\n", label, name, value);
    }
  }
  fmt::print("Config and metrics are in {}\n", run.folder().string());
  if (run.save.folder) {
    fmt::print("Checkpoints are in {}\n",
               detail::display_location(fill_name(*run.save.folder, state.name_fields())));
  } else if (run.save_in_run_folder) {
    fmt::print("Checkpoints are in {}\n", (run.folder() / "checkpoints").string());
  } else if (run.savers().empty()) {
    fmt::print("No checkpoint was saved; to keep the weights, add --save_in_run_folder\n");
  }
}

/// A loss that is not finite does no harm if its step was skipped.
bool has_diverged(const State& state) {
  return !std::isfinite(state.loss.read()) &&
         std::ranges::any_of(state.model->network().parameters(), [](const at::Tensor& weights) {
           return !weights.isfinite().all().item<bool>();
         });
}

int fit_as(Rank& rank, RunHparams run) {
  if (std::ranges::none_of(run.loggers, writes_metrics_file)) {
    run.loggers.push_back(JsonlLogger::with());
  }
  configure_process_for(run, *rank.group());
  Trainer trainer(assemble(run, rank.group()));
  const State& state = trainer.state();
  run.trainer.run_name = state.run_name;
  std::optional<RunFolder> folder;
  rank.announcing_errors([&] {
    if (rank.is_first()) folder.emplace(run.folder()).record_config(state.config);
  });

  const StopOnSignal stop_on_signal(trainer);
  const Timestamp start = state.timestamp;
  const detail::Stopwatch watch;
  rank.announcing_errors([&] { trainer.fit(); });
  trainer.close();
  // The signal may have come to another rank.
  const auto status = static_cast<int>(rank.group()->max(StopOnSignal::exit_status()));
  if (!rank.is_first()) return status;

  print_progress(start, state.timestamp, watch.seconds(), /*stopped=*/status != 0);
  print_results(state, run);
  if (status != 0 || !has_diverged(state)) return status;
  // So that a log of both streams ends with the error.
  static_cast<void>(std::fflush(stdout));
  throw Error(
      "the loss and the weights are not finite, so training has diverged; lower the learning rate, "
      "or set grad_clip_norm");
}

/// The ranks get `run` as it is here, and there are as many as `launch` says.
int fit(const RunHparams& run, const Launch& launch) {
  if (!run.train_dataset) throw ConfigError("training needs train_dataset; or use composer eval");
  detail::check_rank_count(run.trainer, launch.world_size());
  if (launch.gives_notices()) note_idle_keys(run);
  if (launch.starts_ranks()) return launch.start_ranks({run});
  return Rank::run(launch, run, {{"the command", "train"}},
                   [&](Rank& rank) { return fit_as(rank, run); });
}

}  // namespace

int train(const Registry& registry, const Words& words) {
  const CommandLine line("train", "Trains the run that a YAML file describes.", train_options(),
                         words);
  if (line.print_help(registry)) return 0;
  check_options(line);
  if (const auto destination = line.value("save_template")) {
    Registry all = registry;
    const auto chosen =
        detail::load_with_plugins(all, line.sources(), detail::Completeness::partial);
    emit(*destination, yaml_template(chosen.hparams, all, line.has("concise")));
    return 0;
  }

  const bool only_checks = line.has("dump") || line.has("validate");
  Launch launch(line, only_checks ? Launch::Intent::check : Launch::Intent::run);
  const RunHparams run = launch.load_run(registry);
  if (const auto destination = line.value("dump")) {
    emit(*destination, dump(run));
  } else if (line.has("validate")) {
    // A file with a mesh is valid before anybody has said how many ranks are to run it.
    const bool has_count = run.nproc || launch.world_size() > 1;
    const int ranks = has_count ? launch.world_size() : detail::least_ranks(run.trainer);
    if (run.train_dataset) detail::check_rank_count(run.trainer, ranks);
    fmt::print("{} is valid\n", line.value("file").value_or("The run"));
  } else if (run.tuning.enable) {
    const RunHparams best = tune_for_training(registry, run, launch);
    if (run.tuning.run_after_tuning) return fit(best, launch.with_ranks(best.nproc.value_or(1)));
  } else {
    if (launch.gives_notices()) note_idle_tuning(run);
    return fit(run, launch);
  }
  return 0;
}

}  // namespace composer::cli
