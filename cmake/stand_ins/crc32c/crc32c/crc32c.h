// The functions that we call of Google's CRC32C, which Debian 12 lacks, computed by ISA-L.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <isa-l/crc.h>

namespace crc32c {

inline uint32_t Extend(uint32_t sum, const uint8_t* bytes, size_t count) {
  // ISA-L counts in an int, and leaves both inversions to its caller.
  constexpr size_t piece = size_t{1} << 30;
  sum = ~sum;
  for (size_t done = 0; done < count; done += piece) {
    sum = crc32_iscsi(const_cast<uint8_t*>(bytes + done),
                      static_cast<int>(std::min(piece, count - done)), sum);
  }
  return ~sum;
}

inline uint32_t Crc32c(const uint8_t* bytes, size_t count) { return Extend(0, bytes, count); }

inline uint32_t Crc32c(const char* bytes, size_t count) {
  return Crc32c(reinterpret_cast<const uint8_t*>(bytes), count);
}

inline uint32_t Crc32c(std::string_view bytes) { return Crc32c(bytes.data(), bytes.size()); }

}  // namespace crc32c
