#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/callbacks/profiler.h>
#include <composer/hparams/choice.h>
#include <composer/run/detail/deepspeed_config.h>
#include <composer/run/detail/load_object_store.h>
#include <composer/run/detail/pax_hparams.h>
#include <composer/run/device.h>
#include <composer/trainer/process.h>
#include <composer/trainer/trainer.h>
#include <composer/tuner/hparams.h>

namespace composer {

/// An item of `evaluators`: an evaluator whose dataset is not built.
struct COMPOSER_API EvaluatorEntry {
  EvaluatorHparams hparams;
  Choice<Dataset> eval_dataset;

  void describe(Schema& s);
};

namespace detail {

/// Keys of Composer's that change no result here.
struct COMPOSER_API InertHparams {
  std::string python_log_level = "INFO";
  std::optional<std::string> ddp_sync_strategy;

  void describe(Schema& s);
};

}  // namespace detail

/// A whole run: the top level of a YAML file. Members of a type in `detail` are other tools'
/// spellings of our keys, and are meant for files alone.
struct COMPOSER_API RunHparams {
  std::vector<std::filesystem::path> plugins;
  Choice<Model> model;
  Choice<Dataset> train_dataset;
  Choice<Dataset> val_dataset;
  std::vector<EvaluatorEntry> evaluators;
  int64_t eval_train_batches = 0;
  Choice<Optimizer> optimizers;
  std::vector<Choice<Scheduler>> schedulers;
  std::vector<LearnerHparams> learners;
  std::vector<Choice<Algorithm>> algorithms;
  double grad_clip_norm = -1;
  std::vector<Choice<Callback>> callbacks;
  std::optional<ProfilerHparams> profiler;
  std::vector<Choice<Logger>> loggers;
  Choice<Device> device;
  TrainerHparams trainer;
  std::optional<detail::DeepSpeedConfig> deepspeed_config;
  std::optional<detail::LoadObjectStore> load_object_store;
  CheckpointSaverHparams save;
  bool save_in_run_folder = false;
  ProcessHparams process;
  double dist_timeout = 300;
  std::filesystem::path output_dir = "runs";
  ProgressBarHparams console;
  std::optional<int> nproc;
  TuningHparams tuning;
  detail::InertHparams inert;
  detail::PaxHparams pax;
  /// For the library: false where prompts take the place of a dataset.
  bool needs_data = true;

  void describe(Schema& s);

  /// `<output_dir>/<run_name>`. The name must be settled.
  std::filesystem::path folder() const { return output_dir / trainer.run_name.value(); }
  /// Whether the top-level `save_*` keys are in force.
  bool saves() const { return save.folder || save_in_run_folder; }
  /// The settings of all that saves checkpoints: those keys, and any listed saver.
  std::vector<CheckpointSaverHparams> savers() const;
  /// Leaves the run with nothing that saves or resumes.
  void drop_savers();
};

}  // namespace composer
