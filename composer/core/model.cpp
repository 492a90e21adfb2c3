#include <composer/core/model.h>

#include <utility>

#include <fmt/ranges.h>
#include <torch/utils.h>

#include <composer/base/error.h>

namespace composer {

Model::Model(std::shared_ptr<torch::nn::Module> network) : network_(std::move(network)) {
  if (!network_) throw ConfigError("a model needs a network, but was given a null pointer");
}

NamedTensors Model::save_state() const {
  NamedTensors tensors;
  for (const auto& group : {network_->named_parameters(), network_->named_buffers()}) {
    for (const auto& item : group) {
      if (item.value().defined()) tensors[item.key()] = item.value().detach();
    }
  }
  return tensors;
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
