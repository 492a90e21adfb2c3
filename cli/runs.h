#pragma once

#include <composer/callbacks/loggers/jsonl.h>
#include <composer/run/assemble.h>
#include <composer/run/detail/shared_classes.h>
#include <composer/run/detail/tables.h>

namespace composer::cli {

/// Whether this is the logger of the run's own metrics.jsonl.
inline bool writes_metrics_file(const Choice<Logger>& logger) {
  const auto* jsonl = logger.find<JsonlLoggerHparams>();
  return jsonl != nullptr && !jsonl->filename;
}

/// Assembles a run for `eval` or `predict`: with its weights, and without its training data.
inline TrainerOptions assemble_trained(RunHparams run) {
  if (!run.trainer.load.load_path) {
    throw ConfigError(
        "there are no trained weights to use; name their checkpoint or file with --load_path");
  }
  if (!run.val_dataset && run.evaluators.empty()) {
    throw ConfigError("there is no data to use; set val_dataset or evaluators");
  }
  detail::share_classes(run);
  detail::drop_training_data(run);
  run.drop_savers();
  std::erase_if(run.loggers, writes_metrics_file);
  if (auto& name = run.trainer.run_name) {
    // What plugins write must not mix with the record of training.
    std::string& path = *run.trainer.load.load_path;
    constexpr std::string_view placeholder = "{run_name}";
    if (const size_t at = path.find(placeholder); at != std::string::npos) {
      path.replace(at, placeholder.size(), *name);
    }
    *name += "/eval";
  }
  configure_process_for(run);
  return assemble(std::move(run));
}

}  // namespace composer::cli
