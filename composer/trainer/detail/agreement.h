// How the ranks come to one view of a run. All of these are collectives.
#pragma once

#include <string_view>
#include <vector>

#include <composer/core/state.h>
#include <composer/trainer/trainer.h>

namespace composer::detail {

/// Replaces each number with its sum over the ranks, without waiting for the device. A name that
/// a rank lacks counts as 0 there. Here and below, ranks that hold the same samples count as one.
void sum_over_ranks(const State& state, NamedTensors& numbers);

/// Every rank's tensors, which may differ in number and shape. All are on the run's device.
std::vector<std::vector<at::Tensor>> gather_tensors(const State& state,
                                                    const std::vector<at::Tensor>& own);

/// Throws ConfigError on every rank, naming the keys, unless the ranks' YAML dumps are the same.
/// Keys that are about a machine, such as `num_threads` and `datadir`, may differ.
COMPOSER_API void check_same_config(ProcessGroup& group, std::string_view config);
/// The same for a whole run: also its data's length, its plugins and its model's tensors.
void check_same_run(ProcessGroup& group, const TrainerOptions& options);

/// Counts a batch of which this rank had `share`, with `tokens` in it. The time is rank 0's, so
/// that an interval in seconds ends at the same batch everywhere.
void count_batch(const State& state, Timestamp& time, const Share& share, int64_t tokens,
                 double seconds);

}  // namespace composer::detail
