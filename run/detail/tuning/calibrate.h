// The probes of a calibration, each for a process of its own.
#pragma once

#include <vector>

#include <composer/core/process_group.h>
#include <composer/run/detail/tuning/tensor_memory.h>
#include <composer/run/run_hparams.h>
#include <composer/tuner/detail/calibration.h>

namespace composer::detail {

/// What the device's tensors hold now, beside the weights of the model that it has just assembled.
int64_t bytes_beside_weights(const TrainerOptions& assembled, const TensorMemory& memory);

/// Opens the run's datasets and builds its model, which gives `fixed_bytes`, `opening_bytes` and
/// `loader_threads`. It configures the process, with no limit on memory.
Calibration calibrate_data(RunHparams run);

/// The same, and then trains the model on a few small microbatches with each of the thread counts.
/// It leaves `links` empty.
Calibration calibrate_model(RunHparams run, const std::vector<int>& thread_counts);

/// Times the group's collectives of the device's tensors. Every rank must call it.
Link calibrate_link(ProcessGroup& group, c10::Device device);

}  // namespace composer::detail
