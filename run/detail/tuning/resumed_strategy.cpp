#include <optional>
#include <string>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/save_folder.h>
#include <composer/core/plugin_library.h>
#include <composer/hparams/load.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/run/tune.h>

namespace composer::detail {
namespace {

/// Of the furthest checkpoint that a run of this name has saved.
std::optional<std::string> saved_hparams(const RunHparams& run) {
  const NameFields names{*run.trainer.run_name};
  std::optional<std::string> furthest;
  int64_t batch = -1;
  for (const CheckpointSaverHparams& saver : run.savers()) {
    if (!saver.saves_everything()) continue;
    const std::string location =
        saver.folder ? expand_home(fill_name(*saver.folder, names)) : run.folder() / "checkpoints";
    const SaveFolder folder(location,
                            {.latest = fill_name(saver.latest_filename.value_or(""), names)});
    for (const CheckpointInfo& info : folder.saved()) {
      if (info.run_name != names.run_name || info.time.batch < batch) continue;
      batch = info.time.batch;
      furthest = join_location(location, info.name);
    }
  }
  return furthest ? std::optional(read_manifest(*furthest).info.hparams) : std::nullopt;
}

}  // namespace

std::optional<RunHparams> with_resumed_strategy(Registry registry, const RunHparams& run) {
  const auto text = run.trainer.load.autoresume ? saved_hparams(translated(run)) : std::nullopt;
  if (!text) return std::nullopt;
  // The run's own libraries, and never those that the checkpoint names.
  for (const auto& library : run.plugins) add_plugin_library(registry, library);
  const RunHparams saved = load_partial<RunHparams>(registry, {.text = *text}).hparams;
  RunHparams resumed = with_strategy(run, strategy_of(saved));
  resumed.tuning = {};
  auto& eval_size = resumed.trainer.device_eval_microbatch_size;
  if (!eval_size) eval_size = saved.trainer.device_eval_microbatch_size;
  return resumed;
}

}  // namespace composer::detail
