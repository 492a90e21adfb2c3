#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <composer/core/dataset.h>
#include <composer/datasets/detail/image_dataset.h>

namespace composer::detail {

/// Gives the batches of an ImageDataset, from bytes that lie on the GPU.
class GpuImageDataset : public Dataset {
 public:
  GpuImageDataset(const Images& images, Preprocessing preprocessing, Sampling sampling);

  std::optional<int64_t> size() const override { return samples_.samples(); }
  DataShape shape() const override { return shape_; }
  bool in_memory() const override { return true; }

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override;

 private:
  Batch augmented(std::span<const int64_t> indices, RandomKey key) const;

  Preprocessing preprocessing_;
  DataShape shape_;
  /// Each input has a black border as wide as the largest shift.
  Batch samples_;
  /// Of bytes, as [channels, 1, 1].
  at::Tensor mean_;
  at::Tensor deviation_;
};

}  // namespace composer::detail
