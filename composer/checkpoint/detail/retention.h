// Which of a run's checkpoints stay. Manifests are the only record, so a restart forgets nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/detail/manifest.h>

namespace composer::detail {

/// Each function takes one run's checkpoints, oldest first.
struct COMPOSER_API Retention {
  /// How many of the newest to keep, or -1 for all.
  int64_t newest = -1;
  /// One is kept for good whenever this many seconds have passed since the last such one.
  std::optional<int64_t> permanent_seconds;
  /// The score whose best checkpoint is kept, or empty.
  std::string best_score;
  bool lower_is_better = false;

  bool is_permanent(std::span<const CheckpointInfo> earlier, int64_t saved_at) const;
  /// The first of those with the best score, or null.
  const CheckpointInfo* best(std::span<const CheckpointInfo> saved) const;
  /// The names of those that may go. The last one from before a divergence may not.
  std::vector<std::string> expired(std::span<const CheckpointInfo> saved) const;
};

}  // namespace composer::detail
