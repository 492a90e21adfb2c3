#include <composer/core/model.h>

#include <algorithm>
#include <string>
#include <utility>

#include <c10/util/Type.h>
#include <fmt/ranges.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/core/detail/host_driven.h>

namespace composer {
namespace {

template <class Object>
bool is_stock(const Object& object) {
  if (dynamic_cast<const detail::HostDriven*>(&object) != nullptr) return false;
  const std::string type = c10::demangle(typeid(object).name());
  // This one calls a function of the user's.
  if (type == "torch::nn::FunctionalImpl") return false;
  return type.starts_with("torch::nn::") || type.starts_with("composer::");
}

}  // namespace

Model::Model(std::shared_ptr<torch::nn::Module> network) : network_(std::move(network)) {
  if (!network_) throw ConfigError("a model needs a network, but was given a null pointer");
}

at::Tensor Model::sample_losses(const Outputs& outputs, const Batch& batch) {
  const torch::NoGradGuard no_grad;
  std::vector<at::Tensor> losses;
  for (int64_t i = 0; i < batch.samples(); ++i) {
    Outputs own;
    for (const auto& [name, output] : outputs.all()) {
      const bool by_sample = output.dim() > 0 && output.size(0) == batch.samples();
      own.set(name, by_sample ? output.slice(0, i, i + 1) : output);
    }
    const NamedTensors terms = loss(own, batch.slice(i, i + 1));
    at::Tensor sum = at::zeros({}, detail::data_of(batch.fields().front().value).device());
    for (const auto& [name, term] : terms) {
      if (name == "total" || !terms.contains("total")) sum = sum + term.squeeze();
    }
    losses.push_back(sum);
  }
  return at::stack(losses);
}

bool Model::capturable() const {
  const auto modules = network_->modules();
  return is_stock(*this) &&
         std::ranges::all_of(modules, [](const auto& module) { return is_stock(*module); });
}

NamedTensors Model::tensors() const {
  NamedTensors all;
  for (const auto& group : {network_->named_parameters(), network_->named_buffers()}) {
    for (const auto& item : group) {
      if (item.value().defined()) all[item.key()] = item.value();
    }
  }
  return all;
}

NamedTensors Model::save_state() const {
  NamedTensors saved = tensors();
  for (auto& [name, tensor] : saved) tensor = tensor.detach();
  return saved;
}

void Model::restore_state(const NamedTensors& saved) {
  const NamedTensors live = save_state();
  for (const auto& [name, tensor] : live) {
    const auto sizes = saved_tensor(saved, name).sizes();
    if (sizes != tensor.sizes()) {
      throw DataError("'{}' was saved with shape {}, but the model's has shape {}", name, sizes,
                      tensor.sizes());
    }
  }
  const torch::NoGradGuard no_grad;
  for (const auto& [name, tensor] : live) tensor.copy_(saved.at(name));
}

}  // namespace composer
