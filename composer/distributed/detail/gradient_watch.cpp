#include <composer/distributed/detail/gradient_watch.h>

#include <memory>
#include <utility>

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

namespace composer::detail {
namespace {

using torch::autograd::PostAccumulateGradHook;

/// A tensor has room for one such hook, so this one carries the application's, if it has any.
struct Hook final : PostAccumulateGradHook {
  void operator()(const at::Tensor& parameter) override {
    if (earlier) (*earlier)(parameter);
    if (parameter.grad().defined()) call();
  }

  std::unique_ptr<PostAccumulateGradHook> earlier;
  std::function<void()> call;
};

std::unique_ptr<PostAccumulateGradHook>& hook_of(const at::Tensor& parameter) {
  return torch::autograd::impl::materialize_autograd_meta(parameter)->post_acc_grad_hooks_;
}

}  // namespace

GradientWatch::GradientWatch(std::vector<at::Tensor> parameters, Arrival on_arrival)
    : parameters_(std::move(parameters)), on_arrival_(std::move(on_arrival)) {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    auto hook = std::make_unique<Hook>();
    hook->earlier = std::move(hook_of(parameters_[i]));
    hook->call = [this, i] {
      if (!watching_) return;
      used_[i] = 1;
      on_arrival_(i);
    };
    hook_of(parameters_[i]) = std::move(hook);
  }
}

GradientWatch::~GradientWatch() {
  for (const at::Tensor& parameter : parameters_) {
    if (auto* ours = dynamic_cast<Hook*>(hook_of(parameter).get())) {
      hook_of(parameter) = std::exchange(ours->earlier, nullptr);
    }
  }
}

bool GradientWatch::start() {
  std::vector<size_t> trained;
  for (size_t i = parameters_.size(); i-- > 0;) {
    parameters_[i].mutable_grad().reset();
    if (parameters_[i].requires_grad()) trained.push_back(i);
  }
  used_.assign(parameters_.size(), 0);
  watching_ = true;
  std::swap(trained, trained_);
  return trained != trained_;
}

}  // namespace composer::detail
