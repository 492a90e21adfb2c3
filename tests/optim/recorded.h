// Reads what scripts/record/optim.py recorded.
#pragma once

#include <fstream>
#include <set>
#include <string>

#include <nlohmann/json.hpp>

#include <composer/hparams/load.h>
#include <composer/optim/registry.h>

namespace composer::test {

inline Registry optim_registry() {
  Registry registry;
  register_optimizers(registry);
  register_schedulers(registry);
  return registry;
}

inline nlohmann::json recorded_cases(const std::string& file) {
  return nlohmann::json::parse(std::ifstream("tests/optim/recorded/" + file));
}

template <class I>
struct OnePlugin {
  Choice<I> choice;

  void describe(Schema& s) { s.field(I::kind, choice, "The plugin under test"); }
};

/// Reads YAML such as `optimizer: {sgd: {lr: 1}}`.
template <class I>
Choice<I> choice_in(const std::string& yaml) {
  return load<OnePlugin<I>>(optim_registry(), {.text = yaml}).hparams.choice;
}

template <class I>
std::set<std::string> registered_names() {
  std::set<std::string> names;
  for (const PluginInfo& info : optim_registry().plugins(I::kind)) names.emplace(info.name);
  return names;
}

}  // namespace composer::test
