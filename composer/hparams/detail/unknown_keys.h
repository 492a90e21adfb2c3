// Explains keys, flags and variables that name no setting.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/binder.h>

namespace composer::detail {

/// The settings whose path ends with the dotted key.
std::vector<const Setting*> settings_ending_with(const Setting& root, std::string_view key);

std::string explain_unknown_key(const Setting& root, const Binder::UnknownKey& unknown,
                                const Registry& registry);
std::string explain_unused_flag(Setting& root, const Node& flag, const Registry& registry);
std::string explain_unused_variable(const Setting& root, std::string_view variable);

}  // namespace composer::detail
