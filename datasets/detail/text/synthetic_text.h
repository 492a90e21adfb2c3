#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>

namespace composer::detail {

/// Draws what a synthetic pool is made of.
struct RandomText {
  int64_t rows;
  int64_t vocab_size;
  RandomKey key;

  IdRows ids(int64_t length) const;
};

/// Stands in for a dataset of text: sample i is row i mod U of one batch of random ids, which is
/// made when the model's vocabulary is known.
class COMPOSER_API SyntheticText final : public Dataset {
 public:
  struct Samples {
    int64_t size;
    DataShape shape;
    std::function<Batch(const RandomText&)> make;
  };

  /// For a dataset whose hparams do not give one.
  static int64_t usual_size(const TextFiles& files, const Holdout& holdout);
  /// For the `describe` of a dataset of text.
  static void check_format(Schema& s, const SyntheticHparams& hparams);

  SyntheticText(Samples samples, const SyntheticHparams& hparams, const TextFiles& files,
                Sampling sampling, const DatasetContext& context);

  std::optional<int64_t> size() const override { return samples_.size; }
  DataShape shape() const override { return samples_.shape; }
  bool in_memory() const override { return true; }
  void use_vocabulary(int64_t size) override;

  int64_t pool_bytes() const;
  at::Device pool_device() const { return device_; }

 private:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override;
  Batch pool() const;

  Samples samples_;
  at::Device device_;
  mutable std::mutex mutex_;
  RandomText text_;
  mutable std::optional<Batch> pool_;
};

}  // namespace composer::detail
