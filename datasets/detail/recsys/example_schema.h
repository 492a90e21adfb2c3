#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// The most values of fixed length in one example.
inline constexpr int64_t max_example_values = 1 << 24;

/// By their field numbers in a tf.train.Feature.
enum class ListKind : uint8_t { bytes_list = 1, float_list, int64_list };

std::string_view name_of(ListKind kind);

struct ExampleFeature {
  std::string name;
  ListKind kind;
  /// Unset if it varies.
  std::optional<int64_t> length;
};

/// Reads a JSON list of `feature_name`, `dtype` and `length`, alone or under the key `schema`.
/// Throws DataError, which starts with `file`.
COMPOSER_API std::vector<ExampleFeature> parse_example_schema(std::string_view text,
                                                              std::string_view file);

}  // namespace composer::detail
