#pragma once

#include <memory>
#include <vector>

#include <composer/core/detail/checks_data.h>
#include <composer/core/feature_layout.h>
#include <composer/core/model.h>
#include <composer/models/detail/device_constant.h>

namespace composer::detail {

/// A model whose output `logits` [B, tasks] answers a yes-or-no question for each task. Its loss is
/// the mean over the samples and tasks of the cross-entropy times the sample's weight.
class Ranker : public Model, public ChecksData {
 public:
  /// `pos_weights` has a factor for the positives of each of the layout's tasks.
  Ranker(std::shared_ptr<torch::nn::Module> network, FeatureLayout layout,
         const std::vector<double>& pos_weights);

  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  at::Tensor sample_losses(const Outputs& outputs, const Batch& batch) override;
  Metrics metrics() const override;
  std::shared_ptr<const FeatureLayout> features() const override { return layout_; }
  void check_evaluation_data(const Dataset& data) const override;

 protected:
  /// The fields of these names, in float32; without columns if the model reads none.
  at::Tensor dense(const Batch& batch) const;
  at::Tensor binary(const Batch& batch) const;

 private:
  /// [B, tasks], each times the weight of its sample.
  at::Tensor cross_entropies(const Outputs& outputs, const Batch& batch) const;

  std::shared_ptr<const FeatureLayout> layout_;
  DeviceConstant pos_weights_;
};

}  // namespace composer::detail
