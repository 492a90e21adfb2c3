// A plugin implements an interface, which names its kind and what building one needs to know:
//
//     struct Algorithm {
//       static constexpr std::string_view kind = "algorithm";
//       using Context = NoContext;
//       virtual std::string_view name() const = 0;
//       ...
#pragma once

#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <composer/hparams/choice.h>
#include <composer/hparams/detail/any_choice.h>
#include <composer/hparams/schema.h>

namespace composer {

/// Each plugin has a `static constexpr PluginInfo info`: its name in YAML, and a line of help.
struct PluginInfo {
  std::string_view name;
  std::string_view summary;
};

/// The `Context` of an interface whose plugins are built from their hparams alone.
struct NoContext {};

/// The hparams of a plugin that has no keys.
struct NoHparams {
  void describe(Schema& /*schema*/) {}
};

/// The base of a plugin that builds some other class. `Self` supplies `info` and
/// `static std::shared_ptr<I> build(const H&, const I::Context&)`, which may return a subclass.
template <class Self, class I, class H>
struct Factory {
  using Hparams = H;
  using Interface = I;

  /// Validates the hparams and builds the plugin.
  static auto make(H hparams = {}, const I::Context& context = {}) {
    return Self::build(validated(std::move(hparams), Self::info.name), context);
  }

  /// Chooses the plugin, for whoever has the context to build it later.
  static Choice<I> with(const H& hparams = {}) {
    return Choice<I>(detail::AnyChoice(detail::PluginTypeOf<Self>::value, &hparams));
  }
};

/// The base of a class that is the plugin itself. `Self` supplies `info`, and either inherits the
/// constructor or has one from `H`, or from `H` and the context.
template <class Self, class I, class H>
class Plugin : public I, public Factory<Self, I, H> {
 public:
  /// Throws ConfigError if the hparams break a rule.
  explicit Plugin(H hparams = {}) : hparams_(validated(std::move(hparams), Self::info.name)) {}

  /// Passes the context on only if `Self` has a constructor that takes it.
  static std::shared_ptr<Self> build(const H& hparams, const I::Context& context) {
    if constexpr (std::is_constructible_v<Self, const H&, const typename I::Context&>) {
      return std::make_shared<Self>(hparams, context);
    } else {
      return std::make_shared<Self>(hparams);
    }
  }

  std::string_view name() const override { return Self::info.name; }
  const H& hparams() const { return hparams_; }

 private:
  H hparams_;
};

}  // namespace composer
