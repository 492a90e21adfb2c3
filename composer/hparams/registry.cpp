#include <composer/hparams/registry.h>

#include <composer/base/error.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/detail/wording.h>

namespace composer {

void Registry::add(const detail::PluginType& plugin) {
  if (!plugins_.try_emplace({plugin.kind, plugin.name}, &plugin).second) {
    throw ConfigError("the {} '{}' is already registered; give the new one another name",
                      plugin.kind, plugin.name);
  }
}

void Registry::add_unsupported(std::string_view kind, std::string_view name,
                               std::string_view reason) {
  unsupported_[{std::string(kind), std::string(name)}] = reason;
}

std::vector<std::string_view> Registry::kinds() const {
  std::vector<std::string_view> kinds;
  for (const auto& [key, plugin] : plugins_) {
    if (kinds.empty() || kinds.back() != plugin->kind) kinds.push_back(plugin->kind);
  }
  return kinds;
}

std::vector<PluginInfo> Registry::plugins(std::string_view kind) const {
  std::vector<PluginInfo> infos;
  for (const auto& [key, plugin] : plugins_) {
    if (plugin->kind == kind) infos.push_back({plugin->name, plugin->summary});
  }
  return infos;
}

bool Registry::contains(std::string_view kind, std::string_view name) const {
  return plugins_.contains({kind, name});
}

const detail::PluginType& detail::plugin_type(const Registry& registry, std::string_view kind,
                                              std::string_view name) {
  if (registry.contains(kind, name)) return *registry.plugins_.at({kind, name});
  const auto reason = registry.unsupported_.find({std::string(kind), std::string(name)});
  if (reason != registry.unsupported_.end()) {
    throw ConfigError("the {} '{}' is not supported: {}", kind, name, reason->second);
  }
  throw ConfigError("unknown {} {}; {}", kind, quote(name),
                    suggest(name, plugin_names(registry, kind)));
}

}  // namespace composer
