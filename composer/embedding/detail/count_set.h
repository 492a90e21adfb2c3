#pragma once

#include <optional>

namespace composer::detail {

template <class... T>
int count_set(const std::optional<T>&... options) {
  return ((options ? 1 : 0) + ...);
}

}  // namespace composer::detail
