#pragma once

#include <composer/callbacks/loggers/jsonl.h>
#include <composer/cli/replace_all.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/run/assemble.h>
#include <composer/run/detail/evaluation_data.h>

namespace composer::cli {

/// Whether this is the logger of the run's own metrics.jsonl.
inline bool writes_metrics_file(const Choice<Logger>& logger) {
  const auto* jsonl = logger.find<JsonlLoggerHparams>();
  return jsonl != nullptr && !jsonl->filename;
}

inline void require_evaluation_data(const RunHparams& run) {
  if (!run.val_dataset && run.evaluators.empty()) {
    throw ConfigError("there is no data to use; set val_dataset or evaluators");
  }
}

/// Assembles a run for `eval` or `predict`: with its weights, and without its training data.
inline TrainerOptions assemble_trained(
    RunHparams run, detail::Purpose purpose,
    const std::shared_ptr<ProcessGroup>& group = std::make_shared<detail::SingleProcess>()) {
  auto& path = run.trainer.load.load_path;
  detail::drop_training_data(run, purpose);
  run.drop_savers();
  std::erase_if(run.loggers, writes_metrics_file);
  if (auto& name = run.trainer.run_name) {
    // What plugins write must not mix with the record of training.
    if (path) path = replace_all(*path, "{run_name}", *name);
    *name += "/eval";
  }
  configure_process_for(run, *group);
  const bool loads = path.has_value();
  TrainerOptions options = assemble(std::move(run), group);
  if (loads) return options;
  if (!options.model->is_pretrained()) {
    throw ConfigError(
        "there are no trained weights to use; name their checkpoint or file with --load_path");
  }
  if (group->rank() == 0) {
    fmt::print(stderr, "note: there is no load_path, so the pretrained weights are used\n");
  }
  return options;
}

}  // namespace composer::cli
