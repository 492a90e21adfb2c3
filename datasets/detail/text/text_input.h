#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/datasets/detail/input_file.h>

namespace composer::detail {

inline constexpr size_t max_line_bytes = 100'000'000;

inline bool is_continuation_byte(char byte) { return (byte & 0xc0) == 0x80; }

bool is_valid_utf8(std::string_view text);

/// Reads a text file, which may be gzipped, a piece at a time. What comes out is UTF-8 with no byte
/// order mark and with `\n` between lines. Throws DataError.
class TextInput {
 public:
  explicit TextInput(const std::filesystem::path& path) : file_(path) {}

  /// How the text begins, before any is read. A pipe could not be opened again to see that.
  std::string_view peek();
  /// Appends some whole characters, or returns false at the end.
  bool read(std::string& text);
  /// Without its end, and valid until the next call. Not to be mixed with `read`.
  std::optional<std::string_view> next_line();

  const std::string& name() const { return file_.name(); }
  /// Of the last line: `train.tsv, line 7`.
  std::string place() const;
  int64_t position() const { return file_.position(); }

 private:
  enum class Encoding : uint8_t { unknown, utf8, utf16_little, utf16_big };

  bool decode(std::string& text);
  void find_encoding();
  std::string take_utf8();
  std::string take_utf16();
  void unify_line_ends(std::string& text);
  void check(std::string_view text) const;

  InputFile file_;
  bool ended_ = false;
  Encoding encoding_ = Encoding::unknown;
  /// Bytes that were read and are not yet decoded.
  std::string raw_;
  /// Whether a carriage return alone ends a line. Elsewhere it is a stray within one.
  std::optional<bool> old_mac_;
  bool held_return_ = false;
  int64_t lines_decoded_ = 0;
  std::string peeked_;

  std::string lines_;
  size_t line_start_ = 0;
  int64_t line_number_ = 0;
};

}  // namespace composer::detail
