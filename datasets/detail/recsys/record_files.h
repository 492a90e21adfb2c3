#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include <composer/datasets/detail/recsys/record_index.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// The blocks of several files of records, numbered through them all. Throws DataError.
class RecordFiles {
 public:
  /// Indexes the files that need it, several at a time. `decoded_bytes` is what a sample takes in
  /// memory however short its record is.
  RecordFiles(std::vector<std::filesystem::path> paths, const RecordFormat& format,
              const RecordIndexing& indexing, int64_t decoded_bytes);

  std::vector<int64_t> block_sizes() const;
  /// Any thread may call it.
  void read(int64_t block, const SampleTaker& take) const;

  /// A file without records is in neither.
  struct Division {
    std::vector<std::filesystem::path> with;
    std::vector<std::filesystem::path> without;
  };
  /// By whether any sample of a file passes the test, which runs on several threads at once.
  Division divide_by(const SampleTest& passes) const;

 private:
  std::vector<std::filesystem::path> paths_;
  RecordFormat format_;
  std::vector<std::optional<RecordIndex>> indexes_;
  /// Each file's first block, and then the number of blocks.
  std::vector<int64_t> starts_{0};
};

}  // namespace composer::detail
