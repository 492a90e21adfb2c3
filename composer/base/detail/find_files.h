#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

using FileFilter = std::function<bool(const std::filesystem::path&)>;

/// The local file at `path`, or those in and below a folder or the matches of a shell pattern, with
/// `day_2` before `day_10`. Files that it has to search for must pass `is_data`, and it passes over
/// names that start with `.` or `_` unless `path` spells them out.
COMPOSER_API std::vector<std::filesystem::path> find_files(const std::filesystem::path& path,
                                                           const FileFilter& is_data);

}  // namespace composer::detail
