#pragma once

#include <utility>
#include <vector>

#include <torch/nn/module.h>

namespace composer::detail {

/// Puts a network in evaluation mode with autograd off, and gives each module its own mode back.
class EvalMode {
 public:
  explicit EvalMode(torch::nn::Module& network) {
    network.apply(
        [&](torch::nn::Module& module) { modes_.emplace_back(&module, module.is_training()); });
    network.eval();
  }
  ~EvalMode() {
    // Parents come first, so each module has the last word on its own mode.
    for (const auto& [module, training] : modes_) module->train(training);
  }
  EvalMode(const EvalMode&) = delete;
  EvalMode& operator=(const EvalMode&) = delete;

 private:
  at::NoGradGuard no_grad_;
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace composer::detail
