#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/checkpoint/load_hparams.h>
#include <composer/core/precision.h>
#include <composer/data/loader_hparams.h>
#include <composer/hparams/schema.h>
#include <composer/trainer/strategy.h>

namespace composer {

/// The Trainer's settings. `describe` and docs/reference.md explain each.
struct COMPOSER_API TrainerHparams {
  std::optional<Time> max_duration;
  std::optional<int64_t> train_batch_size;
  CountOrAuto grad_accum;
  std::optional<CountOrAuto> device_train_microbatch_size;
  int64_t train_subset_num_batches = -1;
  std::string train_dataloader_label = "train";
  bool compute_training_metrics = false;
  Time training_metrics_interval = 1_ba;
  std::optional<Time> iteration_length;
  double scale_schedule_ratio = 1;
  std::optional<bool> step_schedulers_every_batch;

  std::optional<int64_t> eval_batch_size;
  std::optional<int64_t> device_eval_microbatch_size;
  Time eval_interval = 1_ep;
  int64_t eval_subset_num_batches = -1;

  std::optional<std::string> run_name;
  Time log_interval = 1_ba;
  std::optional<int64_t> seed;
  std::optional<Precision> precision;
  bool fast_paths = true;
  bool cuda_graphs = true;
  std::optional<ShardingHparams> sharding;
  std::optional<RecomputeHparams> recompute;
  std::optional<ParallelismHparams> parallelism;
  bool sync_batchnorm = false;
  LoaderHparams dataloader;
  LoadHparams load;

  void describe(Schema& s);

  /// For the Trainer. The run's lengths, given that of an epoch.
  Timeline timeline(std::optional<int64_t> batches_per_epoch) const;
};

/// How one evaluator runs. What is unset follows the Trainer's hparams.
struct COMPOSER_API EvaluatorHparams {
  std::string label = "eval";
  std::optional<Time> eval_interval;
  std::optional<int64_t> subset_num_batches;
  std::optional<std::vector<std::string>> metric_names;

  void describe(Schema& s);
};

}  // namespace composer
