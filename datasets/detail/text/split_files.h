#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

struct FileSearch {
  std::string split;
  /// Token files stand in for the text of their names. Otherwise they are passed over.
  bool prefers_tokens = true;
  bool takes_plain_text = true;
};

/// The file at `path`, or the data files of the split in that folder, sorted. They have the split
/// as a word of their names or their folders'. If no file names any split, all are for training.
/// Throws DataError if there are none.
COMPOSER_API std::vector<std::filesystem::path> files_of_split(const std::filesystem::path& path,
                                                               const FileSearch& search);

}  // namespace composer::detail
