#pragma once

#include <memory>
#include <string_view>
#include <typeinfo>
#include <utility>

#include <composer/hparams/detail/any_choice.h>
#include <composer/hparams/detail/type.h>

namespace composer {

/// One plugin of interface `I` with its hparams, not built yet; or nothing. Copies are deep.
/// It comes from a plugin's `with`, from YAML or from a Registry.
template <class I>
class Choice {
 public:
  Choice() = default;
  /// For the library: use a plugin's `with`, or `Registry::choose`.
  explicit Choice(detail::AnyChoice choice) : choice_(std::move(choice)) {}

  /// Whether a plugin is chosen.
  explicit operator bool() const { return choice_.plugin() != nullptr; }

  /// The plugin's name, without any `+suffix`. Empty if nothing is chosen.
  std::string_view name() const { return choice_.name(); }

  /// Validates the hparams and builds the plugin. Throws ConfigError if nothing is chosen.
  std::shared_ptr<I> build(const I::Context& context = {}) const {
    return std::static_pointer_cast<I>(choice_.build(I::kind, &context));
  }

  /// The hparams if they are a `T`, or else their mixin of that type, or else null.
  template <class T>
  T* find() {
    return static_cast<T*>(choice_.find(typeid(T)));
  }
  template <class T>
  const T* find() const {
    return static_cast<const T*>(choice_.find(typeid(T)));
  }

 private:
  friend struct detail::TypeOf<Choice>;

  detail::AnyChoice choice_;
};

}  // namespace composer
