#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/name_pattern.h>
#include <composer/base/random.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/core/batch.h>
#include <composer/core/callback.h>
#include <composer/core/dataset.h>
#include <composer/core/learner.h>
#include <composer/core/log.h>
#include <composer/core/model.h>
#include <composer/core/outputs.h>
#include <composer/core/precision.h>
#include <composer/core/process_group.h>
#include <composer/core/shards.h>
#include <composer/core/stateful.h>

namespace composer {

/// Metric values by name.
using Scores = std::map<std::string, double, std::less<>>;

/// Where a run's time and state came from.
enum class Start : uint8_t {
  fresh,
  /// From the checkpoint at `load_path`, which may be any run's.
  loaded,
  /// From the run's own newest checkpoint. What it wrote after that will be written again.
  autoresumed,
};

/// Everything about a run that plugins can see and change.
struct COMPOSER_API State {
  std::string run_name;
  /// Random, and kept by every resume.
  std::string run_id;
  /// The resolved hparams, as YAML.
  std::string config;
  /// Known from `init` on. The timestamp is restored by `after_load`.
  Start start = Start::fresh;
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  /// Never `amp`: that is settled for the device.
  Precision precision = Precision::fp32;
  bool fast_paths = true;
  /// All ranks. In a Trainer it is never null: a process that is alone has a group of one.
  std::shared_ptr<ProcessGroup> process_group;
  /// For the Trainer. Plugins ask `data_group`.
  std::shared_ptr<ProcessGroup> data_axis;

  std::shared_ptr<Model> model;
  /// The hparams of the algorithms that the model's weights need, by name.
  std::map<std::string, std::string> surgery;
  /// Made after `init`. There are none without training data.
  std::vector<Learner> learners;
  /// Known from `after_load` on.
  Shards shards;
  /// Null in a run that only evaluates or predicts.
  std::shared_ptr<Dataset> train_data;

  /// How long the run and its epochs are.
  Timeline timeline;
  /// What has been trained. A batch counts from its batch_end on.
  Timestamp timestamp;
  /// Within the current evaluation or prediction.
  Timestamp eval_timestamp;
  Timestamp predict_timestamp;
  /// The data being read now, and its batches per epoch if they are known.
  std::string dataloader_label;
  std::optional<int64_t> dataloader_length;

  /// This rank's part of the batch; from before_forward to after_backward, the microbatch. A rank
  /// that a short batch leaves with nothing holds a stand-in, and runs no microbatch.
  Batch batch;
  /// Of the latest forward pass, and so of one microbatch.
  Outputs outputs;
  /// The microbatch's loss terms, from after_loss to after_backward.
  NamedTensors loss_terms;
  /// The loss of the last whole batch, from after_train_batch on.
  LogValue loss;
  /// The latest result of each evaluator, by label. NaN until it has run.
  std::map<std::string, Scores, std::less<>> eval_scores;

  /// Ends training after the current batch. Any thread of any rank may set it.
  std::atomic<bool> stop_requested = false;
  /// The same, but without the final evaluation and `fit_end`: the run is meant to go on.
  std::atomic<bool> pause_requested = false;

  /// Only rank 0 has any.
  std::vector<std::shared_ptr<Logger>> loggers;
  /// What has been logged since the loggers last received a record.
  Record record;
  /// For the Trainer. The level of the current event.
  LogLevel log_level = LogLevel::fit;

  /// The part of training that is done, from 0 to 1. It advances every batch.
  double elapsed_fraction() const { return timeline.elapsed_fraction(timestamp); }

  /// The ranks that each hold other samples of a batch: sums over samples are taken over these.
  ProcessGroup& data_group() const { return data_axis ? *data_axis : *process_group; }

  /// Of all learners. Some may be shards.
  std::vector<at::Tensor> parameters_with_gradients();

  /// For this rank's draws in the present batch. A resumed run gets the same key.
  RandomKey random_key(std::string_view purpose) const;

  /// For `fill_name`, with the present time.
  NameFields name_fields() const;

  /// Adds a value to the record, or replaces the one of that key.
  void log(std::string_view key, LogValue value);
  /// For a value that is logged only now and then, and must reach the loggers when it is.
  void log_sample(std::string_view key, LogValue value);
  /// These two reach the loggers at once, and so do nothing on other ranks than 0.
  void log_image(const Image& image) const;
  void notice(std::string_view text) const;
};

}  // namespace composer
