#include <composer/trainer/detail/starting_point.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <random>
#include <utility>

#include <fmt/chrono.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/random_token.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/checkpoint/detail/joint_read.h>
#include <composer/checkpoint/detail/save_folder.h>
#include <composer/checkpoint/detail/state_patterns.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/trainer/detail/rank_count.h>

namespace composer::detail {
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
std::optional<Checkpoint> read_own(const TrainerOptions& options, const NameFields& names,
                                   const CheckpointReader& read, const Notify& notify) {
  bool saves = false;
  std::optional<Checkpoint> furthest;
  const auto batch_of = [](const std::optional<Checkpoint>& checkpoint) {
    return checkpoint && checkpoint->info ? checkpoint->info->time.batch : -1;
  };
  for (const auto& callback : options.callbacks) {
    auto* source = dynamic_cast<ResumeSource*>(callback.get());
    if (source == nullptr || !source->can_resume()) continue;
    saves = true;
    auto newest = source->read_newest(names, read, notify);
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
std::string filled_in(const std::string& path, const NameFields& names) {
  try {
    return expand_home(fill_name(path, names));
  } catch (const ConfigError&) {
    return expand_home(path);
  }
}

/// A degree that does not divide the ranks is the Trainer's to refuse, if the run is to train.
Division division_of(const std::optional<ShardingHparams>& sharding, int ranks) {
  if (!is_on(sharding)) return {};
  const int degree = degree_on(sharding, ranks);
  if (degree < 1 || ranks % degree != 0) return {};
  return {.degree = degree, .cuts_weights = sharding->stage == 3};
}

StartingPoint find_start(const TrainerOptions& options, ProcessGroup& group) {
  const LoadHparams& load = options.hparams.load;
  // It outlives this call, since embedding tables are read once they exist.
  const Notify notify = [loggers = options.loggers](std::string_view text) {
    for (const auto& logger : loggers) logger->notice(text);
  };
  const Progress progress = load.load_progress_bar ? report_downloads(notify) : Progress();
  const NameFields names{options.hparams.run_name.value_or("{run_name}"), group.placement()};

  bool is_own = false;
  const auto choose = [&](const JointReader& read) -> std::optional<Checkpoint> {
    if (load.autoresume) {
      // Damage must show now, while an older checkpoint can still be chosen.
      const auto read_all = [&](const std::string& at) {
        return read(at, {.progress = progress, .defer = Deferral::tables, .verify = true});
      };
      auto own = read_own(options, names, read_all, notify);
      is_own = own.has_value();
      if (is_own) return own;
    }
    if (!load.load_path) return std::nullopt;
    return read(filled_in(*load.load_path, names),
                {load.load_weights_only, progress, Deferral::tables});
  };
  StartingPoint point{
      read_jointly(group, division_of(options.hparams.sharding, group.size()), choose)};

  const std::string clock = "time/batch";
  if (group.any(is_own)) {
    point.start = Start::autoresumed;
  } else if (point.checkpoint && point.checkpoint->tensors.contains(clock) &&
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

std::string new_run_name() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return fmt::format("{:%Y%m%d-%H%M%S}-{:04x}", now, std::random_device()() % 0x10000);
}

}  // namespace

void settle_start(TrainerOptions& options) {
  SingleProcess alone;
  ProcessGroup& group = options.process_group ? *options.process_group : alone;
  TrainerHparams& hparams = options.hparams;
  std::shared_ptr<StartingPoint>& point = options.starting_point;
  if (!point || point->read_for != hparams.load || point->sharding != hparams.sharding) {
    point = std::make_shared<StartingPoint>(find_start(options, group));
    point->run_id = group.broadcast_text(run_id_for(*point, hparams.run_name));
    point->read_for = hparams.load;
    point->sharding = hparams.sharding;
  }
  if (!hparams.seed && point->checkpoint && point->checkpoint->info &&
      keeps_seed(*point, hparams.load)) {
    hparams.seed = point->checkpoint->info->seed;
  }

  // A value that a rank was given stays, so that the Trainer can tell if the ranks disagree.
  const int64_t own_seed = hparams.seed ? *hparams.seed : int64_t{std::random_device()()};
  const int64_t first_seed = group.max(group.rank() == 0 ? own_seed : 0);
  hparams.seed = hparams.seed.value_or(first_seed);
  settle_name(hparams, &group);
}

Conventions trained_conventions(const StartingPoint& point, bool trains) {
  if (!point.checkpoint || !point.checkpoint->info) return {};
  StatePatterns ignored(point.read_for->load_ignore_keys);
  const bool drops_weights =
      std::ranges::any_of(point.checkpoint->tensors, [&](const auto& tensor) {
        return tensor.first.starts_with(model_prefix) && ignored.pick(tensor.first);
      });
  const bool goes_on =
      point.start == Start::autoresumed || (point.start == Start::loaded && !drops_weights);
  return goes_on || !trains ? point.checkpoint->info->conventions : Conventions();
}

void settle_name(TrainerHparams& hparams, ProcessGroup* group) {
  const bool was_given = hparams.run_name.has_value();
  if (!was_given) hparams.run_name = new_run_name();
  if (group == nullptr) return;
  std::string first = group->broadcast_text(*hparams.run_name);
  if (!was_given) hparams.run_name = std::move(first);
}

}  // namespace composer::detail
