#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/core/dataset.h>
#include <composer/datasets/detail/table_columns.h>

namespace composer::detail {

/// How a table's columns become inputs and targets. It is found from the training table, and must
/// be the same wherever the model is used.
struct TableLayout {
  using Names = std::vector<std::string>;

  Names features;
  Names target;
  /// Empty for regression.
  Names classes;
  /// The sorted values of each categorical feature.
  std::map<std::string, Names> categories;
  bool standardizes = false;
  bool fills_missing = false;
  /// By feature. Empty unless the layout does one of those two.
  std::vector<double> means;
  std::vector<double> deviations;

  /// Unset if they are not a table's. Throws DataError if they do not fit together.
  static std::optional<TableLayout> from(const Conventions& conventions);
  Conventions conventions() const;

  Names categorical() const;
  /// A category that training has not seen leaves all inputs of its feature 0.
  at::Tensor inputs_of(const TableColumns& table) const;
};

TableLayout find_layout(const TableColumns& table, const TableDatasetHparams& hparams);

}  // namespace composer::detail
