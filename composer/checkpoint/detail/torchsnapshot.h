// Tables in the folders that PyTorch's torchsnapshot writes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/checkpoint/saved_table.h>

namespace composer::detail {

inline constexpr std::string_view torchsnapshot_metadata_file = ".snapshot_metadata";

/// Whether the location is a snapshot's folder. An unfinished snapshot counts, and so does a
/// folder of snapshots, so that opening it can say what is wrong.
COMPOSER_API bool is_torchsnapshot(const std::string& location);

/// `name` is a table's name, or the whole key of a matrix. Throws DataError unless the snapshot is
/// complete and has exactly one such matrix.
COMPOSER_API std::unique_ptr<SavedTable> open_torchsnapshot_table(const std::string& location,
                                                                  std::string_view name);

}  // namespace composer::detail
