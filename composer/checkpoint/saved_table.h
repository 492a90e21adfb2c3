#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/embedding/table.h>

namespace composer {

/// A matrix in storage, which may be too large to hold twice. One thread may use it at a time.
class COMPOSER_API SavedTable {
 public:
  virtual ~SavedTable() = default;

  virtual int64_t rows() const = 0;
  virtual int64_t columns() const = 0;
  /// As it is stored.
  virtual at::ScalarType type() const = 0;
  /// Fills `into`, which has the part's shape and any floating-point type, a few megabytes at a
  /// time. Throws DataError if the storage is damaged.
  void read(const TablePart& part, const at::Tensor& into) const;
  /// Int64: the entity of each of the first rows. Undefined if it was saved without a vocabulary.
  virtual at::Tensor entity_ids() const { return {}; }

 private:
  /// The part is within the matrix, and fits its target.
  virtual void fill(const TablePart& part, const at::Tensor& into) const = 0;
};

/// Finds a table in a checkpoint, a file of weights or a folder of torchsnapshot's, without reading
/// its rows. `name` is the table's own, or its tensor's whole name. Throws DataError, with the
/// candidates, unless just one has it.
COMPOSER_API std::unique_ptr<SavedTable> open_saved_table(const std::string& location,
                                                          std::string_view name);

}  // namespace composer
