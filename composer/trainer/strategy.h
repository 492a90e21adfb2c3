// The settings that trade time for memory, and leave the result alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer {

/// The `sharding` block. docs/distributed.md explains it.
struct COMPOSER_API ShardingHparams {
  bool enable = true;
  int stage = 1;
  std::optional<int> degree;
  bool enable_tuning = false;
  std::vector<int> tuning_range;

  void describe(Schema& s);
  bool operator==(const ShardingHparams&) const = default;
};

/// The `recompute` block. docs/recompute.md explains it.
struct COMPOSER_API RecomputeHparams {
  bool enable = true;
  std::vector<std::string> checkpoints;
  std::vector<int> no_recompute_segments;
  bool enable_tuning = false;

  void describe(Schema& s);
  bool operator==(const RecomputeHparams&) const = default;
};

/// The lengths of a mesh's two axes, in ranks.
struct COMPOSER_API MeshHparams {
  std::optional<int> data;
  int model = 1;

  void describe(Schema& s);
  bool operator==(const MeshHparams&) const = default;
};

/// The `parallelism` block. docs/model-parallelism.md explains it.
struct COMPOSER_API ParallelismHparams {
  MeshHparams mesh;
  std::optional<FreeMap> inputs_split_mapping;

  void describe(Schema& s);
  bool operator==(const ParallelismHparams&) const = default;
};

}  // namespace composer
