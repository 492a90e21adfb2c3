// A dataset is asked for samples by indices on the host. If it lies on a GPU, it needs them there.
// So while a loader asks for a batch, its thread knows which part of which epoch that is, and the
// GPU can use its own copy of the epoch's order, which it has computed itself.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <span>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer::detail {

/// Which sample is at each position of one epoch. Any thread may use it.
class EpochOrder {
 public:
  /// Above this, computing the order would take too much of a GPU's memory.
  static constexpr int64_t most_on_device = int64_t{1} << 24;

  /// `shuffle` is null for the samples' own order.
  EpochOrder(int64_t size, std::function<int64_t(int64_t)> shuffle);

  /// The dataset's samples at `count` positions from `first` on.
  Batch read(const Dataset& dataset, int64_t first, int64_t count, RandomKey key) const;
  /// The index at every position, modulo `rows`. Undefined if the device cannot compute it.
  at::Tensor on(at::Device device, int64_t rows) const;

 private:
  int64_t size_;
  std::function<int64_t(int64_t)> shuffle_;

  mutable std::mutex mutex_;
  mutable at::Tensor on_device_;
  mutable int64_t rows_ = 0;
};

/// For a dataset's `load`: its `indices` modulo `rows`, on a GPU. Those that come straight from a
/// loader are there already. Others are copied, for which the host does not wait.
COMPOSER_API at::Tensor rows_on(at::Device device, std::span<const int64_t> indices, int64_t rows);

}  // namespace composer::detail
