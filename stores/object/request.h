#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <arrow/result.h>

namespace composer::detail {

/// Something asked of an object store. Turns Arrow's failures into DataErrors that name it.
struct Request {
  /// A verb, such as "read".
  std::string_view action;
  /// As messages show it.
  std::string location;

  [[noreturn]] void fail(std::string_view cause) const;
  void check(const arrow::Status& status) const;

  template <class T>
  T value_of(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }
};

}  // namespace composer::detail
