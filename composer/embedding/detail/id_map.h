#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <composer/embedding/table_hparams.h>
#include <composer/sparse/jagged_tensor.h>

namespace composer::detail {

struct Vocabulary;

/// Turns a feature's ids into rows of its table.
class IdMap {
 public:
  /// Reads the table's vocabulary, if it has one. Throws ConfigError if that does not fit.
  explicit IdMap(const TableHparams& table);

  /// Int64 on the CPU, and all within the table.
  JaggedTensor rows_of(const JaggedTensor& ids) const;
  /// Int64: the entity of each of the first rows. Undefined without a vocabulary.
  at::Tensor known_ids() const;
  bool knows_text() const;

 private:
  JaggedTensor look_up(const JaggedTensor& bags) const;

  std::string name_;
  int64_t rows_;
  UnknownIds unknown_ids_;
  std::shared_ptr<const Vocabulary> vocabulary_;
};

}  // namespace composer::detail
