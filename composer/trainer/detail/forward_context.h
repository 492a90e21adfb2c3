// What surrounds a forward pass, in training and evaluation alike.
#pragma once

#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/core/state.h>
#include <composer/nn/detail/eval_mode.h>

namespace composer::detail {

/// Runs the operations of its scope in the state's precision.
class COMPOSER_API Autocast {
 public:
  explicit Autocast(const State& state);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  at::DeviceType device_;
  bool active_;
  bool was_enabled_ = false;
  at::ScalarType previous_type_ = at::kFloat;
};

/// A copy of the buffers, such as BatchNorm's statistics, which a forward pass changes.
class BufferSnapshot {
 public:
  explicit BufferSnapshot(const torch::nn::Module& network) {
    for (const at::Tensor& buffer : network.buffers()) {
      if (buffer.defined()) copies_.emplace_back(buffer.detach(), buffer.detach().clone());
    }
  }
  void restore() const {
    for (const auto& [buffer, copy] : copies_) buffer.copy_(copy);
  }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

/// Keys the draws of plain torch::nn layers, which use the device's default generator.
COMPOSER_API void seed_default_generator(at::Device device, RandomKey key);

}  // namespace composer::detail
