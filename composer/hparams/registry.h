#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/choice.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// The plugins that a configuration may name.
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

  /// The plugin with its default hparams. Throws as `at` does.
  template <class I>
  Choice<I> choose(std::string_view name) const {
    return Choice<I>(detail::AnyChoice(at(I::kind, name)));
  }

  /// Throws ConfigError, with the nearest name, if there is no such plugin.
  const detail::PluginType& at(std::string_view kind, std::string_view name) const;

 private:
  void add(const detail::PluginType& plugin);

  // Both by kind and name.
  std::map<std::pair<std::string_view, std::string_view>, const detail::PluginType*> plugins_;
  std::map<std::pair<std::string, std::string>, std::string> unsupported_;
};

}  // namespace composer
