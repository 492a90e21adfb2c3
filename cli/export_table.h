#pragma once

#include <optional>
#include <string>

namespace composer::cli {

struct TableExport {
  /// Anything that `open_saved_table` takes.
  std::string source;
  std::string table;
  /// The folder that has the ids as they were before they became int64.
  std::optional<std::string> vocab;
  std::string output;
};

/// Writes a Parquet file with the columns `id`, `row` and `embedding`, and returns the exit status.
int export_table(const TableExport& request);

}  // namespace composer::cli
