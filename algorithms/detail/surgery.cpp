#include <composer/algorithms/detail/surgery.h>

#include <algorithm>
#include <iterator>
#include <set>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

/// A layer, and all the slots that share it.
struct Site {
  nn::AnyLayer layer;
  bool fast_paths = true;
  std::vector<nn::Slot*> slots;
};

void add_site(nn::Layer& owner, nn::Slot& slot, std::vector<Site>& sites) {
  const auto known =
      std::ranges::find(sites, slot.module(), [](const Site& site) { return site.layer.module(); });
  if (known != sites.end()) {
    known->slots.push_back(&slot);
    return;
  }
  const auto* const ours = slot.module()->as<nn::Layer>();
  sites.push_back({slot.occupant(), (ours != nullptr ? *ours : owner).fast_paths(), {&slot}});
}

void collect_sites(torch::nn::Module& parent, const ModuleFilter& is_done,
                   std::vector<Site>& sites) {
  if (is_done && is_done(parent)) return;
  auto* const owner = parent.as<nn::Layer>();
  for (const auto& child : parent.named_children()) {
    if (owner != nullptr) {
      const auto slot = std::ranges::find(owner->slots(), child.key(), &nn::Slot::name);
      if (slot != owner->slots().end()) add_site(*owner, *slot, sites);
    }
    collect_sites(*child.value(), is_done, sites);
  }
}

}  // namespace

void require_slots(std::string_view algorithm, torch::nn::Module& network) {
  if (!nn::all_slots(network).empty()) return;
  throw ConfigError(
      "{} changes layers that sit in slots, and this model has no slots; build it from "
      "composer::nn::Layer or composer::nn::Sequential, or remove the algorithm",
      algorithm);
}

std::vector<torch::nn::Module*> find_modules(torch::nn::Module& network,
                                             const ModuleFilter& wanted) {
  std::vector<torch::nn::Module*> found;
  std::set<torch::nn::Module*> seen;
  network.apply([&](torch::nn::Module& module) {
    if (wanted(module) && seen.insert(&module).second) found.push_back(&module);
  });
  return found;
}

std::vector<nn::AnyLayer> layers_in_slots(torch::nn::Module& network) {
  std::vector<Site> sites;
  collect_sites(network, {}, sites);
  std::vector<nn::AnyLayer> layers;
  std::ranges::transform(sites, std::back_inserter(layers), &Site::layer);
  return layers;
}

int64_t replace_layers(std::string_view algorithm, torch::nn::Module& network,
                       const SurgeryRule& rule, const ModuleFilter& is_done) {
  require_slots(algorithm, network);
  std::vector<Site> sites;
  collect_sites(network, is_done, sites);
  int64_t replaced = 0;
  for (const Site& site : sites) {
    const bool training = site.layer.module()->is_training();
    const std::optional<nn::AnyLayer> replacement = rule(site.layer);
    if (!replacement) continue;
    for (nn::Slot* slot : site.slots) slot->replace(*replacement);
    replacement->module()->train(training);
    nn::set_fast_paths(*replacement->module(), site.fast_paths);
    ++replaced;
  }
  return replaced;
}

void make_like(torch::nn::Module& layer, const at::Tensor& weight) {
  layer.to(weight.device(), weight.scalar_type());
  for (const at::Tensor& parameter : layer.parameters()) {
    parameter.set_requires_grad(weight.requires_grad());
  }
}

int64_t latent_size(double size, int64_t whole) {
  return std::max<int64_t>(static_cast<int64_t>(size < 1 ? size * whole : size), 1);
}

}  // namespace composer::detail
