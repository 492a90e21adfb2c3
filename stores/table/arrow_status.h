// Arrow reports most faults in a status, and some by throwing. These make them all throw.
#pragma once

#include <stdexcept>
#include <utility>

#include <arrow/result.h>

namespace composer::detail {

inline void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace composer::detail
