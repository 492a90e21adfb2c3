#include <composer/trainer/starting_point.h>

#include <algorithm>
#include <memory>
#include <utility>

#include <composer/base/byte_size.h>
#include <composer/base/files.h>
#include <composer/base/random_token.h>
#include <composer/base/stopwatch.h>
#include <composer/checkpoint/save_folder.h>
#include <composer/checkpoint/state_patterns.h>

namespace composer {
namespace {

Progress report_downloads(const Notify& notify) {
  constexpr double interval_seconds = 5;
  return [notify, since_report = Stopwatch()](int64_t done, int64_t total) mutable {
    if (since_report.seconds() < interval_seconds) return;
    since_report.lap();
    notify(fmt::format("downloaded {}{}", format_bytes(done),
                       total > 0 ? " of " + format_bytes(total) : ""));
  };
}

/// The furthest checkpoint of any callback that saves.
std::optional<Checkpoint> read_own(const TrainerOptions& options, const ReadOptions& reading,
                                   const Notify& notify) {
  bool saves = false;
  std::optional<Checkpoint> furthest;
  const auto batch_of = [](const std::optional<Checkpoint>& checkpoint) {
    return checkpoint && checkpoint->info ? checkpoint->info->time.batch : -1;
  };
  for (const auto& callback : options.callbacks) {
    auto* source = dynamic_cast<ResumeSource*>(callback.get());
    if (source == nullptr || !source->can_resume()) continue;
    saves = true;
    auto newest = source->read_newest(options.hparams.run_name.value(), reading, notify);
    if (batch_of(newest) > batch_of(furthest)) furthest = std::move(newest);
  }
  if (!saves) {
    throw ConfigError(
        "autoresume needs whole checkpoints to resume from; add a checkpoint_saver that leaves "
        "nothing out");
  }
  return furthest;
}

/// Composer's users write `latest-rank{rank}.pt`, and others have braces in their paths.
std::string filled_in(const std::string& path, const std::optional<std::string>& run_name) {
  try {
    return expand_home(fill_name(path, {.run_name = run_name.value_or("{run_name}")}));
  } catch (const ConfigError&) {
    return expand_home(path);
  }
}

StartingPoint find_start(const TrainerOptions& options, const Notify& notify) {
  const LoadHparams& load = options.hparams.load;
  ReadOptions reading{.progress = load.load_progress_bar ? report_downloads(notify) : Progress()};
  if (load.autoresume) {
    if (auto own = read_own(options, reading, notify)) return {std::move(own), Start::autoresumed};
  }
  if (!load.load_path) return {};

  reading.weights_only = load.load_weights_only;
  StartingPoint point{
      read_checkpoint(filled_in(*load.load_path, options.hparams.run_name), reading)};
  const std::string clock = "time/batch";
  if (point.checkpoint->tensors.contains(clock) &&
      !StatePatterns(load.load_ignore_keys).pick(clock)) {
    point.start = Start::loaded;
  }
  return point;
}

/// Under another name, a run is a fork, and leaves the original's checkpoints alone.
std::string run_id_for(const StartingPoint& point, const std::optional<std::string>& run_name) {
  if (point.start == Start::fresh || !point.checkpoint || !point.checkpoint->info)
    return random_token();
  const CheckpointInfo& saved = *point.checkpoint->info;
  return !run_name || run_name == saved.run_name ? saved.run_id : random_token();
}

bool keeps_seed(const StartingPoint& point, const LoadHparams& load) {
  return point.start == Start::autoresumed ||
         !(load.load_weights_only || StatePatterns(load.load_ignore_keys).pick("rng"));
}

}  // namespace

void settle_start(TrainerOptions& options) {
  if (!options.starting_point || options.starting_point->read_for != options.hparams.load) {
    const Notify notify = [&](std::string_view text) {
      for (const auto& logger : options.loggers) logger->notice(text);
    };
    options.starting_point = std::make_shared<StartingPoint>(find_start(options, notify));
    options.starting_point->run_id = run_id_for(*options.starting_point, options.hparams.run_name);
    options.starting_point->read_for = options.hparams.load;
  }
  const StartingPoint& point = *options.starting_point;
  TrainerHparams& hparams = options.hparams;
  if (!hparams.seed && point.checkpoint && point.checkpoint->info &&
      keeps_seed(point, hparams.load)) {
    hparams.seed = point.checkpoint->info->seed;
  }
  hparams.settle();
}

}  // namespace composer
