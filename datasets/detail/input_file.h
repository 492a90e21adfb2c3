#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <zlib.h>

namespace composer::detail {

/// Reads a file from start to end, and inflates it if its content is gzip. Throws DataError.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  /// No more than this can be read from the file, whatever its header says.
  int64_t most_bytes() const;
  /// How many of the bytes on disk have been read. 0 for a pipe.
  int64_t position() const;

  /// Fills `buffer`, or as much of it as the file can, and returns the count. Needs no second copy.
  int64_t read(std::span<char> buffer);
  /// What is left, which may be no more than `max_bytes`.
  std::string read_rest(int64_t max_bytes);
  /// After a short read: throws if a gzip stream has stopped before its end and its checksum.
  void check_whole() const;

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  bool ends_early_ = false;
};

}  // namespace composer::detail
