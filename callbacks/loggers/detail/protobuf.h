#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace composer::detail {

/// A Protocol Buffers message, encoded as its fields are added by number.
class Message {
 public:
  /// Also for an enum or a bool.
  Message& integer(int field, int64_t value) {
    tag(field, WireType::varint);
    varint(value);
    return *this;
  }
  Message& float32(int field, float value) {
    tag(field, WireType::fixed32);
    append_little_endian(encoded_, std::bit_cast<uint32_t>(value));
    return *this;
  }
  Message& float64(int field, double value) {
    tag(field, WireType::fixed64);
    append_little_endian(encoded_, std::bit_cast<uint64_t>(value));
    return *this;
  }
  /// Also for a string, which must be UTF-8.
  Message& bytes(int field, std::string_view value) {
    tag(field, WireType::delimited);
    varint(value.size());
    encoded_ += value;
    return *this;
  }
  Message& message(int field, const Message& value) { return bytes(field, value.encoded_); }

  const std::string& encoded() const { return encoded_; }

  template <class Unsigned>
  static void append_little_endian(std::string& bytes, Unsigned value) {
    for (size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
  }

 private:
  enum class WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  void tag(uint64_t field, WireType type) { varint(field << 3U | static_cast<uint64_t>(type)); }

  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7U) encoded_ += static_cast<char>(value | 0x80U);
    encoded_ += static_cast<char>(value);
  }

  std::string encoded_;
};

}  // namespace composer::detail
