// The two usual ways to make a Model of a module. Field 0 of a batch is the input, and field 1 the
// target.
#pragma once

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/metrics/losses.h>
#include <composer/nn/any_layer.h>

namespace composer {

/// A module that gives `logits` [N, C, ...]. Its metrics are CrossEntropy and Accuracy.
class COMPOSER_API Classifier : public Model {
 public:
  /// Throws ConfigError if the loss is one for regression.
  explicit Classifier(nn::AnyLayer network, Loss loss = Loss::cross_entropy);

  Outputs forward(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  at::Tensor sample_losses(const Outputs& outputs, const Batch& batch) override;
  NamedTensors loss_weights(const Batch& batch) const override;
  Metrics metrics() const override;

 private:
  nn::AnyLayer forward_;
  Loss loss_;
};

/// A module that gives `predictions` shaped like the targets. Its metrics are MeanSquaredError,
/// MeanAbsoluteError and R2Score.
class COMPOSER_API Regressor : public Model {
 public:
  /// Throws ConfigError if the loss is one for classification.
  explicit Regressor(nn::AnyLayer network, Loss loss = Loss::mse);

  Outputs forward(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  Metrics metrics() const override;

 private:
  nn::AnyLayer forward_;
  Loss loss_;
};

}  // namespace composer
