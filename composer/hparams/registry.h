#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/choice.h>
#include <composer/hparams/detail/any_choice.h>
#include <composer/hparams/plugin.h>

namespace composer {

class Registry;

namespace detail {

/// Throws ConfigError, with the nearest name, if there is no such plugin.
COMPOSER_API const PluginType& plugin_type(const Registry& registry, std::string_view kind,
                                           std::string_view name);

}  // namespace detail

/// The plugins that a configuration may name. It is a value: adding to a copy changes only that.
class COMPOSER_API Registry {
 public:
  /// Throws ConfigError if the plugin's kind already has one of that name.
  template <class P>
  void add() {
    add(detail::PluginTypeOf<P>::value);
  }

  /// Explains why a plugin of Composer's is missing. One that is added under the name wins.
  void add_unsupported(std::string_view kind, std::string_view name, std::string_view reason);

  /// In alphabetical order, as are `plugins`.
  std::vector<std::string_view> kinds() const;
  std::vector<PluginInfo> plugins(std::string_view kind) const;
  bool contains(std::string_view kind, std::string_view name) const;

  /// The plugin with its default hparams. Throws ConfigError, with the nearest name, if there is
  /// no such plugin.
  template <class I>
  Choice<I> choose(std::string_view name) const {
    return Choice<I>(detail::AnyChoice(detail::plugin_type(*this, I::kind, name)));
  }

 private:
  friend const detail::PluginType& detail::plugin_type(const Registry& registry,
                                                       std::string_view kind,
                                                       std::string_view name);

  void add(const detail::PluginType& plugin);

  // Both by kind and name.
  std::map<std::pair<std::string_view, std::string_view>, const detail::PluginType*> plugins_;
  std::map<std::pair<std::string, std::string>, std::string> unsupported_;
};

}  // namespace composer
