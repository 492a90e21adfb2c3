// Fills hparams from a YAML file, flags and the environment. See docs/configuration.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/detail/type.h>
#include <composer/hparams/registry.h>

namespace composer {

/// Where values come from. Flags win over YAML, and YAML over the environment.
struct Sources {
  /// A YAML file, if any.
  std::filesystem::path file;
  /// YAML that is given directly, in place of a file.
  std::string text;
  /// Words of a command line, such as `--optimizers.sgd.lr`, `0.1` or `--seed=3`.
  std::vector<std::string> arguments;
  /// Those with the prefix `COMPOSER_` set keys. Any can be named by `${env:NAME}`.
  std::map<std::string, std::string> environment;
};

/// For `Sources::environment`: a load reads no variable that it is not given.
COMPOSER_API std::map<std::string, std::string> process_environment();

/// The result of `load`.
template <class H>
struct Loaded {
  H hparams;
  /// What was accepted but has no effect, for the caller to show.
  std::vector<std::string> notices;
};

namespace detail {

enum class Completeness : uint8_t { whole, partial };

/// Sees the hparams as far as they can be loaded, and may then add to the registry.
using Preview = std::function<void(Slot hparams)>;

/// Returns the notices.
COMPOSER_API std::vector<std::string> load_into(Slot hparams, const Registry& registry,
                                                const Sources& sources, Completeness completeness,
                                                const Preview& preview = nullptr);

}  // namespace detail

/// The defaults of `H`, with what the sources set. Throws one ConfigError that lists every mistake,
/// each on a line with its place, key and fix.
template <class H>
Loaded<H> load(const Registry& registry, const Sources& sources) {
  Loaded<H> loaded{};
  loaded.notices = detail::load_into(detail::slot_of(loaded.hparams), registry, sources,
                                     detail::Completeness::whole);
  return loaded;
}

/// As `load`, but required keys may be missing and `Schema::check` rules may fail.
template <class H>
Loaded<H> load_partial(const Registry& registry, const Sources& sources) {
  Loaded<H> loaded{};
  loaded.notices = detail::load_into(detail::slot_of(loaded.hparams), registry, sources,
                                     detail::Completeness::partial);
  return loaded;
}

}  // namespace composer
