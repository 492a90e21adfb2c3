#include <composer/nn/layer.h>

#include <utility>

namespace composer::nn {
namespace {

template <class Visit>
void for_each_layer(torch::nn::Module& network, const Visit& visit) {
  network.apply([&](torch::nn::Module& module) {
    if (auto* layer = dynamic_cast<Layer*>(&module)) visit(*layer);
  });
}

}  // namespace

Slot& Layer::add_slot(std::string name, AnyLayer occupant) {
  return slots_.emplace_back(*this, std::move(name), std::move(occupant));
}

std::vector<Slot*> all_slots(torch::nn::Module& network) {
  std::vector<Slot*> slots;
  for_each_layer(network, [&](Layer& layer) {
    for (Slot& slot : layer.slots()) slots.push_back(&slot);
  });
  return slots;
}

void set_fast_paths(torch::nn::Module& network, bool enabled) {
  for_each_layer(network, [&](Layer& layer) { layer.set_fast_paths(enabled); });
}

}  // namespace composer::nn
