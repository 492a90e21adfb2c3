#include <composer/distributed/detail/gradient_watch.h>

#include <memory>
#include <utility>

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

namespace composer::detail {
namespace {

struct Hook final : torch::autograd::PostAccumulateGradHook {
  explicit Hook(std::function<void()> action) : call(std::move(action)) {}
  void operator()(const at::Tensor& parameter) override {
    if (parameter.grad().defined()) call();
  }

  std::function<void()> call;
};

}  // namespace

GradientWatch::GradientWatch(std::vector<at::Tensor> parameters, Arrival on_arrival)
    : parameters_(std::move(parameters)), on_arrival_(std::move(on_arrival)) {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameters_[i],
                                                   std::make_unique<Hook>([this, i] {
                                                     if (!watching_) return;
                                                     used_[i] = 1;
                                                     on_arrival_(i);
                                                   }));
  }
}

GradientWatch::~GradientWatch() {
  for (const at::Tensor& parameter : parameters_) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter, nullptr);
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
