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

const detail::PluginType& Registry::at(std::string_view kind, std::string_view name) const {
  if (const auto found = plugins_.find({kind, name}); found != plugins_.end()) {
    return *found->second;
  }
  if (const auto found = unsupported_.find({std::string(kind), std::string(name)});
      found != unsupported_.end()) {
    throw ConfigError("the {} '{}' is not supported: {}", kind, name, found->second);
  }
  throw ConfigError("unknown {} {}; {}", kind, detail::quote(name),
                    detail::suggest(name, detail::plugin_names(*this, kind)));
}

}  // namespace composer
