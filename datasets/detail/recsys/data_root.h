#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

using FileFilter = std::function<bool(const std::filesystem::path&)>;

/// The files of each entry of `data_root` in turn, with `day_2` before `day_10`. Of a folder and
/// those within it, they are the ones that `is_data` accepts, but for names that start with `.` or
/// `_`. Throws ConfigError if there is no entry, and DataError if one has no files.
std::vector<std::filesystem::path> data_files(std::string_view dataset, const RecsysFiles& files,
                                              const FileFilter& is_data);

}  // namespace composer::detail
