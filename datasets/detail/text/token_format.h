// A token file, in little-endian numbers:
//
//     8 bytes    "CMPRTOKS"
//     uint32     the version
//     uint32     the bytes of an id: 2 or 4
//     ids        of each text in turn, with any separator after it; then zeros to a multiple of 8
//     int64      for each text, where its ids end
//     float64    for each record, its label, if records have labels
//     JSON       the TokenFileInfo
//     int64      the bytes of that JSON
//
// What is known last is written last, so the file is written in one pass. Every later release must
// open it: see docs/text-data.md.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace composer::detail {

static_assert(std::endian::native == std::endian::little);

struct TokenFileHeader {
  std::array<char, 8> magic{'C', 'M', 'P', 'R', 'T', 'O', 'K', 'S'};
  uint32_t version = 1;
  uint32_t id_bytes = 2;
};

struct TokenFileInfo {
  std::string tokenizer_name;
  std::string tokenizer_fingerprint;
  /// Tells whether a cached file is still of its sources.
  std::string sources;
  int64_t records = 0;
  int64_t texts_per_record = 1;
  int64_t tokens = 0;
  int64_t largest_id = 0;
  bool has_labels = false;
  /// The tokenizer's end id, which follows each text. -1 if nothing does.
  int64_t separator = -1;
  /// The ids came as ids, and so have what special ids they need.
  bool pretokenized = false;

  int64_t texts() const { return records * texts_per_record; }
  int64_t separator_size() const { return separator < 0 ? 0 : 1; }

  std::string to_json() const;
  /// Nothing if a key is missing, or of another type.
  static std::optional<TokenFileInfo> from_json(std::string_view text);
};

/// The bytes that the ids take, with their padding.
constexpr int64_t padded_id_bytes(int64_t tokens, int64_t id_bytes) {
  return ((tokens * id_bytes) + 7) / 8 * 8;
}

}  // namespace composer::detail
