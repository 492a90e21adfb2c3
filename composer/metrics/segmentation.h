// A class for every pixel. Field 0 of a batch holds the images, and field 1 the labels [N, H, W].
#pragma once

#include <cstdint>
#include <string>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/hparams/schema.h>
#include <composer/nn/any_layer.h>

namespace composer {

/// Intersection over union in percent, averaged over the classes that are predicted or true
/// anywhere. It reads the output `logits` and field 1 as the other classification metrics do.
class COMPOSER_API MIoU : public Metric {
 public:
  std::string name() const override { return "MIoU"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor compute(const at::Tensor& tally) const override;
};

struct COMPOSER_API SegmenterHparams {
  int64_t ignore_index = -1;
  double cross_entropy_weight = 1;
  double dice_weight = 0;

  void describe(Schema& s);
};

/// A module that gives `logits` [N, C, H, W]. Its loss has the terms `cross_entropy` and `dice`,
/// each times its weight; dice is of the whole batch, over the classes that it holds. Its metrics
/// are CrossEntropy and MIoU.
class COMPOSER_API Segmenter : public Model {
 public:
  explicit Segmenter(nn::AnyLayer network, SegmenterHparams hparams = {});

  Outputs forward(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  NamedTensors loss_weights(const Batch& batch) const override;
  bool loss_couples_samples() const override { return hparams_.dice_weight > 0; }
  Metrics metrics() const override;

 private:
  nn::AnyLayer forward_;
  SegmenterHparams hparams_;
};

}  // namespace composer
