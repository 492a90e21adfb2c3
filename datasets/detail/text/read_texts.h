#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include <composer/base/detail/record_file.h>
#include <composer/core/tokenizer.h>
#include <composer/datasets/detail/text/reading.h>

namespace composer::detail {

/// About how much text is tokenized at once.
inline constexpr size_t piece_bytes = size_t{1} << 19;

/// A text, or a part of a long one.
struct Piece {
  Cell content;
  bool ends_text = true;
  /// With the last text of a record, if labels are read. NaN if the record has none.
  std::optional<double> label;
};

/// Gets each piece in turn, and how many of the file's bytes have been read.
using PieceReceiver = std::function<void(Piece piece, int64_t position)>;

/// Reads a file of any format but tokens. Throws DataError.
void read_texts(const std::filesystem::path& path, const Reading& reading,
                const Tokenizer& tokenizer, const PieceReceiver& receive);

}  // namespace composer::detail
