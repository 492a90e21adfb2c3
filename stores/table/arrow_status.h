// Arrow reports most faults in a status, and some by throwing. These make them all throw.
#pragma once

#include <new>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <arrow/result.h>

namespace composer::detail {

inline void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// Throws bad_alloc if that is what the error amounts to, lest a good file be called damaged.
inline void check_memory(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      std::string_view(error.what()).find("Out of memory: ") != std::string_view::npos) {
    throw std::bad_alloc();
  }
}

template <class T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace composer::detail
