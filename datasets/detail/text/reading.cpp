#include <composer/datasets/detail/text/reading.h>

#include <fmt/ranges.h>

namespace composer::detail {

std::string Reading::signature() const {
  return fmt::format("{} {} {} {} {}", texts, static_cast<int>(plain_text), label, classes,
                     headerless);
}

Reading documents_in(const std::optional<std::string>& column, bool line_by_line) {
  Reading reading{.texts = {column ? ColumnNames{*column} : ColumnNames{"text", "input_ids"}},
                  .fix = "name one with text_column, or with --column"};
  if (!column) reading.plain_text = line_by_line ? PlainText::line_with_text : PlainText::file;
  return reading;
}

Reading pairs_in(const std::string& source_column, const std::string& target_column) {
  Reading reading{.texts = {{source_column}, {target_column}},
                  .fix = "name two with source_column and target_column, or with --column"};
  // Other names are those of a header, and a misspelt one must not make it a pair.
  if (source_column == "source" && target_column == "target") {
    reading.headerless = {source_column, target_column};
  }
  return reading;
}

}  // namespace composer::detail
