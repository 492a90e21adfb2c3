#pragma once

#include <cstdint>
#include <optional>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>
#include <composer/trainer/strategy.h>
#include <composer/tuner/hparams.h>

namespace composer {

/// How a run's global batch gets computed. Each member is the run's key of that name.
struct COMPOSER_API Strategy {
  std::optional<ShardingHparams> sharding;
  std::optional<RecomputeHparams> recompute;
  CountOrAuto grad_accum;
  std::optional<CountOrAuto> device_train_microbatch_size;
  std::optional<int> num_threads;
  std::optional<int> nproc;
  TuningHparams tuning;

  void describe(Schema& s);
  bool operator==(const Strategy&) const = default;

  // What the keys amount to.

  int ranks() const { return nproc.value_or(1); }
  /// Of each rank, on a machine with this many CPUs.
  int threads(int cpus) const;
  /// The ranks that share one copy of the model.
  int degree() const;
  /// 0 where nothing is sharded, as on one rank.
  int stage() const;
  /// Segments are counted from 0.
  bool recomputes(int segment) const;
  /// How many of a model's `segments` it recomputes.
  int recomputed_segments(int segments) const;
  /// The largest share that a rank has of a global batch.
  int64_t share(int64_t batch_size) const;
  bool has_auto_microbatch() const;
  /// With `auto`, the size that is tried first.
  int64_t microbatch_size(int64_t batch_size) const;
};

}  // namespace composer
