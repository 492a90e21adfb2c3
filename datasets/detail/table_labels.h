// What a table's target column means. Every failure is a DataError with the place and the fix.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <composer/datasets/detail/table_columns.h>
#include <composer/datasets/task.h>

namespace composer::detail {

/// Text, and a short run of whole numbers from 0 or 1, are classes. Fractions are for regression.
/// Anything else could be either, and is refused.
SupervisedTask find_task(const TableColumns& table, const std::string& target);

/// "0", "1", ... up to the greatest label if all are whole numbers from 0, and at least half of
/// those occur. Otherwise the labels that occur: whole numbers by value, and others by their bytes.
std::vector<std::string> find_classes(const TableColumns& table, const std::string& target);

/// Whether each class is named by its position.
bool are_indices(const std::vector<std::string>& classes);

/// Each row's position in `classes`. A label matches by its text, or else by its number.
std::vector<int64_t> labels_of(const TableColumns& table, const std::string& target,
                               const std::vector<std::string>& classes);

/// `2 classes: 'ant' (40), 'cat' (1)`. Of many, only the rarest are listed, since a misspelt
/// label is among those.
std::string count_classes(std::span<const int64_t> labels, const std::vector<std::string>& classes);

}  // namespace composer::detail
