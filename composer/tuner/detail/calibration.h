// What a few short probes have found out about a run. The cost model needs nothing else.
//
// The starts of a model's N segments cut its forward pass into N + 1 stretches: stretch 0 comes
// before the first segment, and stretch i + 1 is segment i with whatever follows it.
#pragma once

#include <cstdint>
#include <vector>

namespace composer::detail {

/// One parameter of the model.
struct WeightFacts {
  int64_t bytes = 0;
  /// The rows that sharding divides among the ranks. 0: it stays whole.
  int64_t rows = 0;
  /// Stage 3 gathers the weights of one unit together. -1: it keeps this one whole.
  int unit = -1;
  int stretch = 0;
  bool trained = true;
};

/// The memory of one microbatch's passes, beyond what the run holds between steps.
struct Footprint {
  /// By stretch: what is held at its start, and the most until its end.
  std::vector<double> start;
  std::vector<double> forward_peak;
  /// By weight: the most in the part of backward that ends with its gradient, with that gradient
  /// and without the earlier ones.
  std::vector<double> backward_peak;
  /// The weights that get a gradient, in the order in which they do.
  std::vector<int> backward_order;
};

/// A step of one microbatch, in one process.
struct Probe {
  int threads = 1;
  int64_t samples = 1;
  /// With no segment recomputed, and with all.
  Footprint kept;
  Footprint recomputed;
  /// What the update needs beside the gradients and the moments.
  double update_bytes = 0;

  /// By stretch.
  std::vector<double> forward_seconds;
  double backward_seconds = 0;
  double update_seconds = 0;
  /// To add one microbatch's gradients to those of the earlier ones.
  double accumulate_seconds = 0;
  double loading_seconds_per_sample = 0;
};

/// The speed of collectives among some ranks. Bytes are those of the whole tensor.
struct Link {
  int ranks = 2;
  double latency_seconds = 0;
  double all_reduce_seconds_per_byte = 0;
  double reduce_scatter_seconds_per_byte = 0;
  double all_gather_seconds_per_byte = 0;
};

/// What to probe. With nothing, a calibration only looks at the model.
struct CalibrationPlan {
  std::vector<int> thread_counts;
  std::vector<int> rank_counts;
};

/// What Testbed::calibrate returns.
struct Calibration {
  int segments = 0;
  /// Whether a BatchNorm takes its statistics over a microbatch.
  bool has_batch_norm = false;
  bool loss_couples_samples = false;
  std::vector<WeightFacts> weights;

  /// Tensors for each trained weight that are sharded with its optimizer: the moments, and what SAM
  /// holds between its passes.
  double moments = 0;
  /// Tensors that are shaped like each of the model's weights, such as EMA's.
  double weight_copies = 0;
  /// The datasets and the model's buffers.
  double fixed_bytes = 0;
  /// The most that is held while the datasets are opened and the model is built.
  double opening_bytes = 0;
  /// For each sample of a rank's share: the batch, and those that are loaded ahead.
  double bytes_per_sample = 0;
  /// On a GPU, where all these bytes then are: what it has free for a rank's tensors.
  int64_t gpu_room = 0;
  /// Of the real training data.
  int loader_threads = 0;

  /// Those of one thread count come in the order of their sizes.
  std::vector<Probe> probes;
  std::vector<Link> links;
};

}  // namespace composer::detail
