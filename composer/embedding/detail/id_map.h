#pragma once

#include <cstdint>
#include <string>

#include <composer/embedding/table_hparams.h>
#include <composer/sparse/jagged_tensor.h>

namespace composer::detail {

/// Turns a feature's ids into rows of its table.
class IdMap {
 public:
  explicit IdMap(const TableHparams& table);

  /// Int64 on the CPU, and all within the table.
  JaggedTensor rows_of(const JaggedTensor& ids) const;

 private:
  std::string name_;
  int64_t rows_;
  UnknownIds unknown_ids_;
};

}  // namespace composer::detail
