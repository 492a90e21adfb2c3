// Which rank holds which part of each table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/embedding/table_hparams.h>

namespace composer::detail {

struct PlacedPart {
  int rank = 0;
  TablePart part;
  /// Of its weights and, in training, its optimizer's state.
  int64_t bytes = 0;
  /// The numbers that are read from it, on average, for one sample of the whole batch.
  double load = 0;
};

struct TablePlan {
  TableSharding sharding = TableSharding::table_wise;
  /// By ascending rank, row and column. None is empty, and no two are on one rank. All but the last
  /// have the same number of rows.
  std::vector<PlacedPart> parts;
};

/// One plan for each table, which follows from the arguments alone.
///
/// A table with a `sharding` gets that. Of the others, the tiny ones are replicated and the rest
/// are dealt out whole; then, while a rank has much more than its share of the memory or of the
/// load, the largest table on such a rank is split.
COMPOSER_API std::vector<TablePlan> plan_tables(std::span<const TableHparams> tables, int ranks,
                                                bool trains);

/// A line for each table, then one for each rank or, if they are many, one for all.
COMPOSER_API std::string describe_plans(std::span<const TableHparams> tables,
                                        std::span<const TablePlan> plans, int ranks);

}  // namespace composer::detail
