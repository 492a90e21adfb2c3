#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/embedding/table.h>

namespace composer {

/// A matrix in storage, which may be too large to hold twice.
class COMPOSER_API SavedTable {
 public:
  virtual ~SavedTable() = default;

  virtual int64_t rows() const = 0;
  virtual int64_t columns() const = 0;
  virtual at::ScalarType type() const = 0;
  /// Fills `into`, which has the part's shape and any floating-point type, a few megabytes at a
  /// time. Throws DataError if the storage is damaged.
  virtual void read(const TablePart& part, const at::Tensor& into) const = 0;
};

}  // namespace composer
