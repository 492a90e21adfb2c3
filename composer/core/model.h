#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/core/batch.h>
#include <composer/core/data_shape.h>
#include <composer/core/metric.h>
#include <composer/core/outputs.h>
#include <composer/core/stateful.h>

namespace composer {

using Metrics = std::vector<std::shared_ptr<const Metric>>;

/// A network with its task: how a batch goes in, and how the result is judged.
class COMPOSER_API Model : public Stateful {
 public:
  static constexpr std::string_view kind = "model";
  using Context = DataShape;

  /// Throws ConfigError for a null pointer.
  explicit Model(std::shared_ptr<torch::nn::Module> network);

  /// Holds every parameter and buffer, under the names of its PyTorch twin.
  torch::nn::Module& network() const { return *network_; }

  /// Gets one microbatch on the run's device, and runs in the run's precision. Evaluation calls it
  /// too, in eval mode and with autograd off.
  virtual Outputs forward(const Batch& batch) = 0;
  /// What prediction gives in place of `forward`, such as decoded tokens.
  virtual Outputs predict(const Batch& batch) { return forward(batch); }

  /// The terms of the loss by name, each a 0-dim mean over its weight, or 0 if that is 0. Their sum
  /// is minimised, unless one is named `total`: then that one is, and the others are only logged.
  virtual NamedTensors loss(const Outputs& outputs, const Batch& batch) = 0;

  /// The weights (0-dim) of the terms that are no mean over samples, such as a count of real
  /// target tokens. With them, the update is the same however a batch is split.
  virtual NamedTensors loss_weights(const Batch& /*batch*/) const { return {}; }

  /// Each sample's own loss [N], without gradients. By default, `loss` of one sample at a time.
  virtual at::Tensor sample_losses(const Outputs& outputs, const Batch& batch);

  /// True for a loss that compares the samples of a batch, and so changes with microbatching.
  virtual bool loss_couples_samples() const { return false; }

  /// Whether `forward` and `loss` give the device the same work for all batches of one shape, so
  /// that a CUDA graph can repeat it. By default: whether all its code is LibTorch's or ours.
  virtual bool capturable() const;

  /// For each evaluator, and for `compute_training_metrics`.
  virtual Metrics metrics() const { return {}; }

  /// For a model of text: it takes the ids below this.
  virtual std::optional<int64_t> vocab_size() const { return std::nullopt; }
  /// For a recommender: what it reads of each sample.
  virtual std::shared_ptr<const FeatureLayout> features() const { return nullptr; }
  /// Whether it was built with trained weights, and so is of use without `load_path`.
  virtual bool is_pretrained() const { return false; }

  /// The floating-point operations of a forward and backward pass, if the model knows them.
  virtual std::optional<double> flops(const Batch& /*batch*/) const { return std::nullopt; }

  /// The network's parameters and buffers themselves.
  NamedTensors tensors() const;
  /// The same, detached.
  NamedTensors save_state() const override;
  /// Throws DataError, and changes nothing, if a tensor is missing or has another shape.
  void restore_state(const NamedTensors& saved) override;

 private:
  std::shared_ptr<torch::nn::Module> network_;
};

}  // namespace composer
