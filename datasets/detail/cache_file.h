// Files that are made from a user's data once, by whichever process first needs them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <composer/base/detail/descriptor.h>

namespace composer::detail {

/// A line that changes when the file does.
std::string size_and_time(const std::filesystem::path& file);

/// Waits for the turn to write `path`, and removes the drafts of any process that was killed at it.
/// Empty if the file system has no locks: each process then writes a draft of its own. Throws
/// DataError, which asks for another `cache_dir` for `contents`, if the folder cannot be written.
Descriptor lock_cache_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace composer::detail
