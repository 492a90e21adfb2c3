#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <zlib.h>

#include <composer/base/detail/store.h>

namespace composer::detail {

enum class Compression : uint8_t { none, gzip, zlib };

/// A place from which a file can be read on. By default, its start.
struct AccessPoint {
  /// In the file as it is stored, and in what it inflates to.
  int64_t stored = 0;
  int64_t position = 0;
  /// How many bits of the byte before `stored` come after the point.
  int bits = 0;
  /// The bytes before the point that those after it may repeat.
  std::string window;
};

/// Reads a file from an access point on, inflating it if it is compressed, through any number of
/// gzip members. It checks the checksums of the members that it reads whole. Throws DataError.
class ByteStream {
 public:
  ByteStream(Input& file, Compression compression, AccessPoint from = {});
  ~ByteStream();
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  /// Fills some of `target`, and returns the count: 0 only at the end.
  size_t read(std::span<char> target);
  /// A point at or shortly before the bytes of the last `read`.
  const AccessPoint& point() const { return point_; }

 private:
  size_t read_stored(std::span<char> target);
  size_t inflate_some(std::span<char> target);
  bool has_input();
  void skip_byte();
  bool start_member();
  void mark_point();

  Input& file_;
  Compression compression_;
  AccessPoint point_;
  int64_t stored_;
  int64_t position_;

  z_stream zlib_{};
  std::string input_;
  bool in_member_ = false;
  /// zlib leaves unread the trailer of a member whose header it has not seen.
  int unread_trailer_ = 0;
};

}  // namespace composer::detail
