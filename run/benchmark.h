#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/core/precision.h>
#include <composer/core/process_group.h>
#include <composer/datasets/synthetic_samples.h>
#include <composer/run/run_hparams.h>

namespace composer {

/// What `benchmark` times, and for how long.
struct COMPOSER_API BenchmarkHparams {
  /// Steps that are run first and not timed: by default 3 on a CPU, and 20 on a GPU.
  std::optional<int> warmup;
  /// Timed steps in each repeat.
  int steps = 10;
  int repeats = 3;
  /// Time inference, in evaluation mode, in place of training.
  bool forward_only = false;
  /// Read the dataset's real samples.
  bool real_data = false;
  /// Where the synthetic samples lie, in place of what the run says.
  std::optional<PoolDevice> pool_device;

  void describe(Schema& s);
};

/// Mean milliseconds of a step.
struct StepSplit {
  /// Waiting for the batch, with the algorithms that prepare it.
  double loading = 0;
  /// With the loss.
  double forward = 0;
  double backward = 0;
  double optimizer = 0;
  double other = 0;
  /// A CUDA graph, in place of forward and backward.
  double replay = 0;
};

/// What `benchmark` has measured, and under which conditions.
struct BenchmarkResult {
  /// Of the median repeat.
  double samples_per_sec = 0;
  double ms_per_step = 0;
  /// The mean step of each repeat.
  std::vector<double> repeat_ms;
  /// Over all timed steps. On a GPU, these and the proportions of the split are those of one more
  /// repeat, since the events that they need would slow the others.
  double p50_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;
  StepSplit split;
  /// The timed steps whose passes were a CUDA graph.
  int64_t replayed_steps = 0;
  int warmup = 0;
  /// The loader alone, up to the device, with no step to hide behind.
  double loader_ms_per_batch = 0;
  /// From assembling the run to the start of its first step.
  double first_step_seconds = 0;

  int64_t peak_rss_bytes = 0;
  /// On the device during the steps, on the fullest rank and on each.
  int64_t peak_tensor_bytes = 0;
  std::vector<int64_t> rank_peak_tensor_bytes;
  int64_t pool_bytes = 0;
  /// Empty for real data.
  std::string pool_device;

  /// Of the first field, as the loader delivers it.
  std::vector<int64_t> input_shape;
  std::vector<int64_t> input_strides;
  std::string device;
  /// Empty on a CPU.
  std::string gpu_name;
  Precision precision = Precision::fp32;
  bool fast_paths = true;
  /// Whether the model's convolutions compute in NHWC.
  bool channels_last = false;
  /// Of each rank.
  int threads = 0;
  int ranks = 1;
};

/// Times the run's training step on synthetic data, without its evaluation, `load_path` and
/// loggers. It configures the process for the run. Throws OutOfMemoryError if that does not fit.
/// With a process group, every rank must call it.
COMPOSER_API BenchmarkResult benchmark(RunHparams run, const BenchmarkHparams& hparams = {},
                                       std::shared_ptr<ProcessGroup> group = nullptr);

}  // namespace composer
