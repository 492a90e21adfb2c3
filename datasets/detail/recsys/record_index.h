#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <composer/datasets/detail/recsys/record_blocks.h>

namespace composer::detail {

/// The blocks of one file, found once and kept in a cache folder. Access points' windows stay on
/// disk until they are needed. Throws DataError.
class RecordIndex {
 public:
  /// Reads the whole file unless the folder has an index for its present size and time. Of several
  /// processes, one does that while the others wait.
  RecordIndex(const std::filesystem::path& file, const RecordFormat& format, BlockLimits limits,
              const std::filesystem::path& folder);

  int64_t blocks() const { return std::ssize(entries_); }
  const RecordBlock& block(int64_t number) const { return entries_[number].block; }
  AccessPoint point(int64_t number) const;

 private:
  struct Entry {
    RecordBlock block;
    int64_t stored;
    int64_t position;
    int64_t bits;
    int64_t window_begin;
    int64_t window_bytes;
    int64_t window_checksum;
  };

  bool load(const std::string& stamp);
  void build(Input& file, const RecordFormat& format, BlockLimits limits, const std::string& stamp);
  std::string_view entry_bytes() const;

  std::filesystem::path path_;
  std::vector<Entry> entries_;
};

}  // namespace composer::detail
