#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <composer/datasets/detail/recsys/byte_stream.h>

namespace composer::detail {

inline constexpr std::string_view gzip_magic = "\x1f\x8b";

/// One record of a file, with whatever surrounds it.
struct Frame {
  size_t bytes;
  /// Unset if it holds none, as an empty line does not.
  std::optional<std::string_view> sample;
};

/// How a kind of file is cut into records.
struct RecordFormat {
  /// What messages call a record.
  std::string_view unit;
  /// From the file's first 16 bytes, or all that it has.
  Compression (*compression_of)(std::string_view head);
  /// Of some bytes, after which the file may end. Unset only if more are needed and there are
  /// more. Throws DataError, which need not say where.
  std::optional<Frame> (*first_frame)(std::string_view bytes, bool ends_file);
};

}  // namespace composer::detail
