// Cuts a file of records into blocks, each of which can then be read alone. Every failure is a
// DataError with the file, and the record if one is at fault.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/datasets/detail/recsys/byte_stream.h>
#include <composer/datasets/detail/recsys/record_format.h>

namespace composer::detail {

/// Whole records. Its bounds do not depend on how the file is compressed.
struct RecordBlock {
  /// In the inflated file.
  int64_t begin = 0;
  int64_t bytes = 0;
  int64_t records_before = 0;
  int64_t samples = 0;
  int64_t checksum = 0;
};

/// A block ends with the record that reaches either.
struct BlockLimits {
  int64_t bytes;
  int64_t samples;
};

/// These may throw DataError, to which the place is added.
using SampleTaker = std::function<void(std::string_view sample)>;
using SampleTest = std::function<bool(std::string_view sample)>;
using BlockTaker = std::function<void(const RecordBlock& block, const AccessPoint& point)>;

/// Reads the whole file, and gives each block with the point from which to read it.
COMPOSER_API void find_blocks(Input& file, const RecordFormat& format, BlockLimits limits,
                              const BlockTaker& take);

COMPOSER_API void read_block(Input& file, const RecordFormat& format, const RecordBlock& block,
                             AccessPoint point, const SampleTaker& take);

/// Reads no further than the first sample that passes.
bool any_sample(Input& file, const RecordFormat& format, const SampleTest& passes);

}  // namespace composer::detail
