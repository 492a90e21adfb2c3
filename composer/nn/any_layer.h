#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <composer/nn/side_inputs.h>

namespace composer::nn {

/// Any module with `Tensor forward(Tensor)`, which torch::nn::Module does not declare: one of
/// ours, one of LibTorch's, or your own.
class AnyLayer {
 public:
  // NOLINTBEGIN(google-explicit-constructor): modules are passed as they are.
  template <std::derived_from<torch::nn::Module> M>
  AnyLayer(std::shared_ptr<M> module) : module_(std::move(module)), forward_(&call<M>) {}
  template <class M>
  AnyLayer(const torch::nn::ModuleHolder<M>& holder)
      : AnyLayer(holder.is_empty() ? nullptr : holder.ptr()) {}
  // NOLINTEND(google-explicit-constructor)

  /// Only a module with `forward_with`, as every Layer has, sees the side inputs.
  at::Tensor operator()(const at::Tensor& input, const SideInputs& side = {}) const {
    return forward_(*module_, input, side);
  }
  const std::shared_ptr<torch::nn::Module>& module() const { return module_; }

 private:
  template <class M>
  static at::Tensor call(torch::nn::Module& module, const at::Tensor& input,
                         const SideInputs& side) {
    M& self = static_cast<M&>(module);
    if constexpr (requires { self.forward_with(input, side); }) {
      return self.forward_with(input, side);
    } else {
      return self.forward(input);
    }
  }

  std::shared_ptr<torch::nn::Module> module_;
  at::Tensor (*forward_)(torch::nn::Module&, const at::Tensor&, const SideInputs&);
};

}  // namespace composer::nn
