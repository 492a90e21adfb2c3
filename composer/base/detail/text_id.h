#pragma once

#include <cstdint>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// The id that stands for a text: its 64-bit XXH3 hash without the top bit. Trained tables depend
/// on it, so it is the same on every machine and in every release.
COMPOSER_API int64_t id_of_text(std::string_view text);

}  // namespace composer::detail
