#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// Stands in for a recommender's dataset: sample i is row i mod U of one batch of random examples
/// or edges, which is made when the model's features are known. It has `limit` samples, if set.
class COMPOSER_API SyntheticRecsys final : public Dataset {
 public:
  enum class Kind : uint8_t { examples, edges };

  struct Samples {
    /// For messages.
    std::string dataset;
    Kind kind = Kind::examples;
    /// What the dataset's own hparams say. The model's features fill in what is zero or empty.
    FeatureLayout layout;
    /// The hparams name dense or binary features, perhaps without their widths.
    bool has_numbers = false;
  };

  SyntheticRecsys(Samples samples, SyntheticRecsysHparams hparams, const RecsysFiles& files,
                  Sampling sampling, const DatasetContext& context);

  std::optional<int64_t> size() const override { return size_; }
  DataShape shape() const override;
  bool in_memory() const override { return true; }
  void use_features(const FeatureLayout& features) override;

  int64_t pool_bytes() const;
  at::Device pool_device() const { return device_; }

 private:
  struct Pool {
    Batch samples;
    /// Those of the jagged field, on the pool's device.
    at::Tensor offsets;
  };

  Batch load(std::span<const int64_t> indices, RandomKey key) const override;
  std::shared_ptr<const Pool> pool() const;

  Samples samples_;
  SyntheticRecsysHparams hparams_;
  int64_t size_;
  at::Device device_;
  RandomKey key_;

  mutable std::mutex mutex_;
  FeatureLayout layout_;
  mutable std::shared_ptr<const Pool> pool_;
};

}  // namespace composer::detail
