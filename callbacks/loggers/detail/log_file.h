#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace composer::detail {

/// A file that only grows. Throws DataError with the path and the system's reason.
class LogFile {
 public:
  /// Creates the file and the folders above it, if they are missing.
  explicit LogFile(std::filesystem::path path);

  /// When this returns, the bytes outlive the process.
  void append(std::string_view bytes);

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
};

/// Whether `path` is a file of its own. A link, a pipe or a device is only ever appended to.
bool is_plain_file(const std::filesystem::path& path);

}  // namespace composer::detail
