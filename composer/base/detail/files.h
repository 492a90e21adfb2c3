// Each function throws DataError with the path and the system's reason.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// The bytes of a file or pipe. One that holds more than `max_bytes` is refused.
COMPOSER_API std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

/// Ends the name that a file has while it is being written.
inline constexpr std::string_view draft_suffix = ".tmp";

/// Writes a file that appears whole or not at all, and creates the folders above it. A device or
/// pipe, such as /dev/stdout, is written in place.
COMPOSER_API void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Creates a folder and those above it. An empty path is the current folder.
COMPOSER_API void create_folder(const std::filesystem::path& path);

/// Makes the folder's entries survive a power cut.
COMPOSER_API void sync_folder(const std::filesystem::path& path);

/// The first of `name.1.ext`, `name.2.ext`, ... that does not exist.
COMPOSER_API std::filesystem::path free_name(const std::filesystem::path& path);

/// If `path` is a file, renames it to a `free_name`. Returns the new path, or an empty one.
COMPOSER_API std::filesystem::path move_aside(const std::filesystem::path& path);

/// Replaces a leading `~` with the user's home folder.
COMPOSER_API std::filesystem::path expand_home(std::string_view path);

/// `composer` in the user's cache folder. It need not exist.
COMPOSER_API std::filesystem::path cache_folder();

/// What `errno` says, in words.
COMPOSER_API std::string system_reason();

}  // namespace composer::detail
