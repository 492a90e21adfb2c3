#pragma once

#include <cstdint>
#include <string_view>

#include <composer/base/error.h>

namespace composer::detail {

/// Walks the fields of one message in Protocol Buffers' wire format. Throws DataError.
class ProtobufFields {
 public:
  enum class Wire : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  explicit ProtobufFields(std::string_view message) : rest_(message) {}

  /// Moves to the next field of this number, or returns false at the end.
  bool next(uint64_t wanted) {
    while (next()) {
      if (number_ == wanted) return true;
    }
    return false;
  }

  bool next() {
    if (rest_.empty()) return false;
    const uint64_t tag = take_varint(rest_);
    number_ = tag >> 3;
    wire_ = static_cast<Wire>(tag & 7);
    const uint64_t size = value_size();
    if (number_ == 0 || size > rest_.size()) refuse();
    value_ = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  uint64_t number() const { return number_; }
  /// The bytes of a string or a message.
  std::string_view bytes() const { return numbers(Wire::delimited); }
  /// The bytes of one number of this kind, or of several that are packed.
  std::string_view numbers(Wire kind) const {
    if (wire_ != kind && wire_ != Wire::delimited) refuse();
    return value_;
  }

  static uint64_t take_varint(std::string_view& bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    refuse();
  }

  [[noreturn]] static void refuse() {
    throw DataError("the record is no valid tf.Example; write each with SerializeToString()");
  }

 private:
  uint64_t value_size() {
    if (wire_ == Wire::delimited) return take_varint(rest_);
    if (wire_ == Wire::fixed32) return 4;
    if (wire_ == Wire::fixed64) return 8;
    if (wire_ != Wire::varint) refuse();
    std::string_view after = rest_;
    take_varint(after);
    return rest_.size() - after.size();
  }

  std::string_view rest_;
  uint64_t number_ = 0;
  Wire wire_ = Wire::varint;
  std::string_view value_;
};

}  // namespace composer::detail
