#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer {

/// Samples that are already in tensors, on any device. Batches are copies.
class COMPOSER_API TensorDataset : public Dataset {
 public:
  /// Shuffled, and with a short last batch.
  static constexpr Sampling every_sample{.shuffle = true, .drop_last = false};

  /// `samples` holds the whole dataset, whose memory is shared and not copied. Throws ConfigError
  /// if it is empty.
  explicit TensorDataset(Batch samples, Sampling sampling = every_sample);

  /// With the fields `input` and `target`. Integer targets are class labels.
  static std::shared_ptr<TensorDataset> make(const at::Tensor& inputs, const at::Tensor& targets,
                                             Sampling sampling = every_sample);

  std::optional<int64_t> size() const override { return samples_.samples(); }
  /// From the first field and from `target`. The classes end at the largest label.
  DataShape shape() const override;
  bool in_memory() const override { return true; }

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override;

 private:
  Batch samples_;
};

}  // namespace composer
