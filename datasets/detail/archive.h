#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace composer::detail {

/// The contents of the files with these names, in whatever folder of a tar archive, gzipped or
/// not. Throws DataError if one is missing or above `max_bytes`, or if the archive is damaged.
std::vector<std::string> read_from_archive(const std::filesystem::path& path,
                                           std::span<const std::string> names, int64_t max_bytes);

}  // namespace composer::detail
