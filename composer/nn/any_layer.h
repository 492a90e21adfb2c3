#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

namespace composer::nn {

/// Any module with `Tensor forward(Tensor)`, which torch::nn::Module does not declare: one of
/// ours, one of LibTorch's, or your own.
class AnyLayer {
 public:
  // NOLINTBEGIN(google-explicit-constructor): modules are passed as they are.
  template <std::derived_from<torch::nn::Module> M>
  AnyLayer(std::shared_ptr<M> module)
      : module_(std::move(module)), forward_([](torch::nn::Module& self, const at::Tensor& x) {
          return at::Tensor(static_cast<M&>(self).forward(x));
        }) {}
  template <class M>
  AnyLayer(const torch::nn::ModuleHolder<M>& holder)
      : AnyLayer(holder.is_empty() ? nullptr : holder.ptr()) {}
  // NOLINTEND(google-explicit-constructor)

  at::Tensor operator()(const at::Tensor& input) const { return forward_(*module_, input); }
  const std::shared_ptr<torch::nn::Module>& module() const { return module_; }

 private:
  std::shared_ptr<torch::nn::Module> module_;
  at::Tensor (*forward_)(torch::nn::Module&, const at::Tensor&);
};

}  // namespace composer::nn
