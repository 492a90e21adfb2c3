#include <composer/algorithms/detail/shadow_weights.h>

#include <set>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace composer::detail {

void ShadowWeights::attach(const Model& model, Scope scope) {
  const at::NoGradGuard no_grad;
  const auto buffers = model.network().named_buffers();
  const NamedTensors known = std::exchange(by_name_, {});
  weights_.clear();
  shadows_.clear();
  std::set<const c10::TensorImpl*> seen;
  for (const auto& [name, weight] : model.tensors()) {
    if (!weight.is_floating_point() || (scope == Scope::parameters && buffers.contains(name)) ||
        !seen.insert(weight.unsafeGetTensorImpl()).second) {
      continue;
    }
    const auto old = known.find(name);
    const bool fits = old != known.end() && old->second.sizes() == weight.sizes();
    weights_.push_back(weight);
    shadows_.push_back(at::empty_like(weight).copy_(fits ? old->second : weight));
    by_name_[name] = shadows_.back();
  }
}

void ShadowWeights::swap() const {
  for (size_t i = 0; i < weights_.size(); ++i) {
    const at::Tensor held = weights_[i].detach();
    weights_[i].set_data(shadows_[i]);
    shadows_[i].set_data(held);
  }
}

NamedTensors ShadowWeights::save(std::string_view role) const {
  NamedTensors saved;
  for (const auto& [name, shadow] : by_name_) {
    saved[fmt::format("{}/{}", name, role)] = shadow.detach();
  }
  return saved;
}

void ShadowWeights::restore(const NamedTensors& saved, std::string_view role) {
  const std::string suffix = fmt::format("/{}", role);
  *this = {};
  for (const auto& [key, shadow] : saved) {
    if (key.ends_with(suffix)) by_name_[key.substr(0, key.size() - suffix.size())] = shadow.clone();
  }
}

}  // namespace composer::detail
