#pragma once

#include <cstdint>
#include <optional>
#include <shared_mutex>
#include <span>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/synthetic_samples.h>

namespace composer {

/// How many different samples a synthetic dataset holds, and where.
struct PoolOptions {
  int64_t unique_samples = 100;
  PoolDevice device = PoolDevice::cpu;
  PoolFormat format = PoolFormat::contiguous_format;
};

/// A dataset of any length over a few random samples: item i is entry i mod U of a pool that is
/// allocated once. A batch is a view if its entries are consecutive, and otherwise one gather.
///
/// If somebody writes into a view, the pool restores its values before the next batch and from
/// then on serves only copies.
class COMPOSER_API SyntheticPool : public Dataset {
 public:
  /// Throws ConfigError for samples, a format or a device that cannot work, and OutOfMemoryError
  /// for a pool that does not fit.
  SyntheticPool(SyntheticSamples samples, PoolOptions options, Sampling sampling = {},
                DatasetContext context = {});

  std::optional<int64_t> size() const override { return samples_.size; }
  DataShape shape() const override;
  bool in_memory() const override { return true; }

  /// Of the inputs and the targets together.
  int64_t pool_bytes() const;
  at::Device pool_device() const { return inputs_.device(); }

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override;

 private:
  void allocate(const PoolOptions& options);
  void fill() const;
  bool is_intact() const;
  void repair() const;

  SyntheticSamples samples_;
  DatasetContext context_;
  at::Tensor inputs_;
  at::Tensor targets_;

  /// Shared while a batch is made; exclusive to change the pool's values or the members below.
  mutable std::shared_mutex mutex_;
  mutable int64_t intact_version_ = 0;
  mutable bool serves_views_ = true;
};

}  // namespace composer
