#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace composer::detail {

/// The names that a column may have, the best first.
using ColumnNames = std::vector<std::string>;

/// What a text of a plain file is.
enum class PlainText : uint8_t { file, line_with_text, any_line, refused };

/// What to take from files.
struct Reading {
  /// One or two.
  std::vector<ColumnNames> texts;
  PlainText plain_text = PlainText::refused;
  /// Empty if no label is wanted. A file may lack it.
  ColumnNames label;
  /// Empty if a label is any number.
  std::vector<std::string> classes;
  /// The columns of a TSV file that has as many and no header.
  std::vector<std::string> headerless;
  /// Ends the message about a column that is missing.
  std::string fix;

  /// Single texts without labels.
  bool has_documents() const { return texts.size() == 1 && label.empty(); }
  /// Equal for readings that take the same.
  std::string signature() const;
};

Reading documents_in(const std::optional<std::string>& column, bool line_by_line);
Reading pairs_in(const std::string& source_column, const std::string& target_column);

}  // namespace composer::detail
