// Single values to and from text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/type.h>

namespace composer::detail {

/// Reads a whole number exactly, also one written as `1e3`, `2.0` or `1_000`.
std::optional<int64_t> parse_integer(std::string_view text);

/// Stores the value that `text` spells. Throws ConfigError if it spells none of the slot's type.
void parse_scalar(Slot slot, std::string_view text, std::optional<TimeUnit> bare_unit);

/// The text that `parse_scalar` reads back as this value.
std::string scalar_text(Slot slot);

/// The printed name of each enumerator, without aliases.
std::vector<std::string> enumerators(const Type& type);

/// The enumerator that `text` names, in any case.
std::optional<int64_t> find_enumerator(const Type& type, std::string_view text);

}  // namespace composer::detail
