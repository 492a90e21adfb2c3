// The two usual ways to make a Model of a module. Field 0 of a batch is the input, and field 1 the
// target.
#pragma once

#include <concepts>
#include <functional>
#include <memory>

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/metrics/losses.h>

namespace composer {

/// Any module with `Tensor forward(Tensor)`, which torch::nn::Module does not declare.
struct CallableModule {
  // NOLINTBEGIN(google-explicit-constructor): modules are passed as they are.
  template <std::derived_from<torch::nn::Module> M>
  CallableModule(const std::shared_ptr<M>& pointer)
      : module(pointer), forward([pointer](const at::Tensor& input) -> at::Tensor {
          return pointer->forward(input);
        }) {}

  template <class M>
  CallableModule(const torch::nn::ModuleHolder<M>& holder)
      : CallableModule(holder.is_empty() ? nullptr : holder.ptr()) {}
  // NOLINTEND(google-explicit-constructor)

  std::shared_ptr<torch::nn::Module> module;
  std::function<at::Tensor(const at::Tensor&)> forward;
};

/// A module that gives `logits` [N, C, ...]. Its metrics are CrossEntropy and Accuracy.
class COMPOSER_API Classifier : public Model {
 public:
  explicit Classifier(CallableModule network, Loss loss = Loss::cross_entropy);

  Outputs forward(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  NamedTensors loss_weights(const Batch& batch) const override;
  Metrics metrics() const override;

 private:
  std::function<at::Tensor(const at::Tensor&)> forward_;
  Loss loss_;
};

/// A module that gives `predictions` shaped like the targets. Its metrics are MeanSquaredError,
/// MeanAbsoluteError and R2Score.
class COMPOSER_API Regressor : public Model {
 public:
  explicit Regressor(CallableModule network, Loss loss = Loss::mse);

  Outputs forward(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  Metrics metrics() const override;

 private:
  std::function<at::Tensor(const at::Tensor&)> forward_;
  Loss loss_;
};

}  // namespace composer
