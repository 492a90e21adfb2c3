// Finds and replaces the layers that sit in slots.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <composer/nn/layer.h>

namespace composer::detail {

using ModuleFilter = std::function<bool(const torch::nn::Module&)>;
/// Gives a layer's replacement, or nothing to keep it.
using SurgeryRule = std::function<std::optional<nn::AnyLayer>(const nn::AnyLayer&)>;

/// The module, if it is an `M` and no subclass, whose `forward` might do anything.
template <class M>
M* exactly(torch::nn::Module& module) {
  return typeid(module) == typeid(M) ? static_cast<M*>(&module) : nullptr;
}

template <class M>
bool is_a(const torch::nn::Module& module) {
  return dynamic_cast<const M*>(&module) != nullptr;
}

/// Throws ConfigError if `algorithm` has nowhere to work.
void require_slots(std::string_view algorithm, torch::nn::Module& network);

/// The network and its modules that pass the filter, each once, parents first.
std::vector<torch::nn::Module*> find_modules(torch::nn::Module& network,
                                             const ModuleFilter& wanted);

/// The occupants of the network's slots, each once, parents first.
std::vector<nn::AnyLayer> layers_in_slots(torch::nn::Module& network);

/// Asks the rule about each of `layers_in_slots`, and puts a replacement into every slot of the
/// old layer, with its training mode and fast paths. Returns how many were replaced. Nothing inside
/// a module that `is_done` is touched, so that a second application does not nest.
int64_t replace_layers(std::string_view algorithm, torch::nn::Module& network,
                       const SurgeryRule& rule, const ModuleFilter& is_done = {});

/// Gives a new layer's parameters the device, type and requires_grad of `weight`.
void make_like(torch::nn::Module& layer, const at::Tensor& weight);

/// A size below 1 is a share of `whole`. The result is at least 1.
int64_t latent_size(double size, int64_t whole);

}  // namespace composer::detail
