#include <composer/core/outputs.h>

#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer {

void Outputs::set(const std::string& name, at::Tensor tensor) {
  remembered_.clear();
  deferred_.erase(name);
  tensors_[name] = std::move(tensor);
}

void Outputs::set(const std::string& name, DeferredLogits logits) {
  remembered_.clear();
  tensors_.erase(name);
  const at::DeviceType device = logits.hidden.device().type();
  const at::ScalarType type = at::autocast::is_autocast_enabled(device)
                                  ? at::autocast::get_autocast_dtype(device)
                                  : logits.weight.scalar_type();
  deferred_[name] = {std::move(logits), at::GradMode::is_enabled(), type};
}

const at::Tensor& Outputs::operator[](std::string_view name) const {
  if (const auto pending = deferred_.find(name); pending != deferred_.end()) {
    const auto& [logits, tracks_gradients, type] = pending->second;
    const at::AutoGradMode grad_mode(tracks_gradients);
    tensors_[pending->first] =
        at::linear(logits.hidden.to(type), logits.weight.to(type),
                   logits.bias.defined() ? logits.bias.to(type) : logits.bias);
    deferred_.erase(pending);
  }
  if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second;
  throw Error("the model has no output '{}'; it has: {}", name,
              fmt::join(std::views::keys(all()), ", "));
}

const DeferredLogits* Outputs::deferred(std::string_view name) const {
  const auto pending = deferred_.find(name);
  return pending == deferred_.end() ? nullptr : &pending->second.logits;
}

const NamedTensors& Outputs::all() const {
  while (!deferred_.empty()) (*this)[std::string(deferred_.begin()->first)];
  return tensors_;
}

Outputs Outputs::detached() const {
  const auto detach = [](at::Tensor& tensor) {
    if (tensor.defined()) tensor = tensor.detach();
  };
  Outputs copy = *this;
  for (auto& [name, tensor] : copy.tensors_) detach(tensor);
  for (auto& [key, tensors] : copy.remembered_) std::ranges::for_each(tensors, detach);
  for (auto& [name, pending] : copy.deferred_) {
    auto& [hidden, weight, bias] = pending.logits;
    for (at::Tensor* tensor : {&hidden, &weight, &bias}) detach(*tensor);
  }
  return copy;
}

const std::vector<at::Tensor>& Outputs::remember(
    const std::string& key, const std::function<std::vector<at::Tensor>()>& compute) const {
  const auto found = remembered_.find(key);
  return found != remembered_.end() ? found->second
                                    : remembered_.emplace(key, compute()).first->second;
}

}  // namespace composer
