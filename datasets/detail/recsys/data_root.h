#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include <composer/base/detail/find_files.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// What `find_files` gives for each entry of `data_root` in turn. Throws ConfigError if there is no
/// entry, and DataError if one has no files or a file comes twice.
std::vector<std::filesystem::path> data_files(std::string_view dataset, const RecsysFiles& files,
                                              const FileFilter& is_data);

}  // namespace composer::detail
