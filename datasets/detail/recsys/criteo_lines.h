// A line of Criteo's logs has, between tabs, a label, 13 counts and 26 hexadecimal categories. Any
// but the label may be empty, and a test file has no labels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <composer/base/export.h>
#include <composer/datasets/detail/recsys/example_columns.h>
#include <composer/datasets/detail/recsys/record_format.h>

namespace composer::detail {

inline constexpr int64_t criteo_counts = 13;
inline constexpr int64_t criteo_categories = 26;

COMPOSER_API extern const RecordFormat criteo_format;

// These throw DataError, which does not say where.

COMPOSER_API bool has_criteo_label(std::string_view line);
COMPOSER_API void add_criteo_line(std::string_view line, bool labelled, ExampleColumns& examples);

}  // namespace composer::detail
