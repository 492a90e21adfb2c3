// Splits a command line into keys and values. Which keys exist depends on the plugins that the
// file and the flags themselves select, so no table of options can be declared beforehand.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/diagnostics.h>
#include <composer/hparams/detail/node.h>

namespace composer::detail {

/// A node for each flag, in order. Its key is the flag's name, and it is null for a flag without
/// words, a scalar for one word and a list for several.
std::vector<Node> read_flags(std::span<const std::string> arguments, Diagnostics& diagnostics);

/// What follows `key` in a dotted path that starts with it. `-` and `_` count as the same.
std::optional<std::string_view> path_after(std::string_view path, std::string_view key);

/// Whether `ending` is the last one or more keys of `path`.
bool path_ends_with(std::string_view path, std::string_view ending);

inline constexpr std::string_view variable_prefix = "COMPOSER_";

/// The environment variable that sets a dotted key.
std::string variable_for(std::string_view path);

}  // namespace composer::detail
