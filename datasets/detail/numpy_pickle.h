// NumPy's integer arrays and scalars within a pickle. Each function returns nothing for a value
// that is null or something else.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <composer/base/detail/pickle.h>
#include <composer/base/export.h>

namespace composer::detail {

struct NumpyArray {
  /// `i` for signed or `u` for unsigned, then the bytes of an element: `u1`, `i8`.
  std::string_view type;
  std::vector<int64_t> shape;
  /// Little-endian, in C order, and exactly as many as the shape needs.
  std::string_view bytes;
};

COMPOSER_API std::optional<NumpyArray> as_numpy_array(const PickleValue* value);

/// From a list or tuple of Python's or NumPy's integers, or an array with one dimension.
COMPOSER_API std::optional<std::vector<int64_t>> as_integers(const PickleValue* value);

}  // namespace composer::detail
