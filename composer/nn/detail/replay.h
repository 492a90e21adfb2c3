// Makes the second run of a segment a repeat of the first.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <composer/nn/slot.h>

namespace composer::nn::detail {

class Replay {
 public:
  /// Notes the module's buffers, the default generators and autocast as they are now.
  Replay(const torch::nn::Module& module, at::Device device);

  using Call = std::function<at::Tensor()>;

  at::Tensor run(const Call& call);
  /// Runs `call` as it ran first, and hands its output to `use` before it undoes what that changed.
  void run_again(const Call& call, const std::function<void(const at::Tensor& output)>& use);

  /// Lets `exchange` overwrite `values`, except in a second run, which gets what the first got.
  static void exchange_once(const at::Tensor& values, const std::function<void()>& exchange);
  /// Applies the interceptor. A second run leaves it out if it only watched the first.
  static at::Tensor intercept(const Slot::Interceptor& interceptor, const at::Tensor& input,
                              const at::Tensor& output);

 private:
  struct Autocast {
    at::DeviceType device;
    bool enabled;
    at::ScalarType type;

    static Autocast of(at::DeviceType device);
    void set() const;
  };

  /// Each with its contents before the first run.
  std::vector<std::pair<at::Tensor, at::Tensor>> buffers_;
  std::vector<std::pair<at::Generator, at::Tensor>> generators_;
  Autocast autocast_;

  bool repeating_ = false;
  std::vector<at::Tensor> exchanged_;
  size_t next_exchange_ = 0;
  std::set<const Slot::Interceptor*> changers_;
};

}  // namespace composer::nn::detail
