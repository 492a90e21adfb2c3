// Hparams and their schema as text.
#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/hparams/detail/type.h>
#include <composer/hparams/registry.h>

namespace composer {
namespace detail {

COMPOSER_API std::string dump(Slot hparams);
COMPOSER_API std::string yaml_template(Slot chosen, const Registry& registry, bool concise);
COMPOSER_API std::string json_schema(const Type& root, const Registry& registry);
COMPOSER_API std::string reference_markdown(const Type& root, const Registry& registry);
COMPOSER_API std::string list_fields(const Type& root, const Registry& registry);

}  // namespace detail

/// YAML with every key, which loads back to the same values.
template <class H>
std::string dump(const H& hparams) {
  return detail::dump(detail::slot_of(hparams));
}

/// YAML to start from, with each key's help, type and default as a comment unless `concise`.
/// Required keys that `chosen` leaves unset are marked.
template <class H>
std::string yaml_template(const H& chosen, const Registry& registry, bool concise = false) {
  return detail::yaml_template(detail::slot_of(chosen), registry, concise);
}

/// A JSON Schema (draft 7) with which editors complete and check files.
template <class H>
std::string json_schema(const Registry& registry) {
  return detail::json_schema(detail::TypeOf<H>::value, registry);
}

/// A page of tables: the keys of `H`, then those of each plugin.
template <class H>
std::string reference_markdown(const Registry& registry) {
  return detail::reference_markdown(detail::TypeOf<H>::value, registry);
}

/// The keys of `H`, for a terminal.
template <class H>
std::string list_fields(const Registry& registry) {
  return detail::list_fields(detail::TypeOf<H>::value, registry);
}

/// For a terminal: all plugins, those of a kind (which may be plural), or the keys of one. Throws
/// ConfigError, with the nearest name, for an unknown kind or plugin.
COMPOSER_API std::string list_plugins(const Registry& registry, std::string_view kind = {},
                                      std::string_view name = {});

}  // namespace composer
