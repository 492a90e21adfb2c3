#include <composer/datasets/detail/text/read_texts.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/table_component.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/cuts.h>
#include <composer/datasets/detail/text/file_format.h>
#include <composer/datasets/detail/text/line_records.h>
#include <composer/datasets/detail/text/text_input.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr double no_label = std::numeric_limits<double>::quiet_NaN();
constexpr size_t max_names_shown = 20;

void read_whole(TextInput& input, const Tokenizer& tokenizer, const PieceReceiver& receive) {
  std::string text;
  bool has_begun = false;
  while (input.read(text)) {
    if (text.size() < piece_bytes) continue;
    const Cut cut = find_cut(tokenizer, text);
    receive({text.substr(0, cut.end), /*ends_text=*/false}, input.position());
    text.erase(0, cut.resume);
    has_begun = true;
  }
  if (has_begun || !trim(text).empty()) receive({std::move(text)}, input.position());
}

void read_lines(TextInput& input, bool keeps_blank, const PieceReceiver& receive) {
  while (const auto line = input.next_line()) {
    if (keeps_blank || !trim(*line).empty()) receive({std::string(*line)}, input.position());
  }
}

std::optional<size_t> find_column(const Names& names, const ColumnNames& wanted) {
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find(names, to_lower(name), to_lower);
    if (found != names.end()) return found - names.begin();
  }
  return std::nullopt;
}

std::unique_ptr<RecordFile> open_records(const fs::path& path, FileFormat format,
                                         const Reading& reading) {
  if (format == FileFormat::json_lines) return open_json_lines(TextInput(path));
  if (format == FileFormat::tsv) {
    return open_tsv(TextInput(path), [&](const Names& cells) {
      const bool is_header = std::ranges::any_of(reading.texts, [&](const ColumnNames& text) {
        return find_column(cells, text).has_value();
      });
      return is_header || cells.size() != reading.headerless.size() ? Names() : reading.headerless;
    });
  }
  using enum ColumnarFormat;
  const ColumnarFormat arrow = format == FileFormat::arrow_file ? arrow_file : arrow_stream;
  return table_component().columnar_reader(path, format == FileFormat::parquet ? parquet : arrow);
}

/// The texts, and then the label or the mask of the padding, if there is one.
std::vector<size_t> columns_of(const fs::path& path, const Names& names, const Reading& reading) {
  std::vector<size_t> columns;
  for (const ColumnNames& text : reading.texts) {
    const auto column = find_column(names, text);
    if (!column) {
      const auto shown = std::span(names).first(std::min(names.size(), max_names_shown));
      throw DataError("{} has no column {}, but has [{}]; {}", path.string(), quote(text.front()),
                      fmt::join(shown | std::views::transform(quote), ", "), reading.fix);
    }
    columns.push_back(*column);
  }
  const bool may_be_padded = reading.has_documents() && to_lower(names[columns[0]]) == "input_ids";
  const ColumnNames last = may_be_padded ? ColumnNames{"attention_mask"} : reading.label;
  if (const auto column = find_column(names, last)) columns.push_back(*column);
  return columns;
}

/// A corpus that Hugging Face tokenized may be padded, often with its end id.
void drop_padding(Cell& document, const Cell& attention_mask, const RecordFile& file) {
  auto* ids = std::get_if<std::vector<int64_t>>(&document);
  if (ids == nullptr) return;
  const auto* mask = std::get_if<std::vector<int64_t>>(&attention_mask);
  if (mask == nullptr || mask->size() != ids->size()) {
    throw DataError(
        "{}: attention_mask has no 0 or 1 for each of the {} ids; mend it, or remove the column",
        file.place(), ids->size());
  }
  size_t kept = 0;
  for (size_t i = 0; i < mask->size(); ++i) {
    if ((*mask)[i] != 0) (*ids)[kept++] = (*ids)[i];
  }
  ids->resize(kept);
}

double label_of(const Cell& cell, const Names& classes, const RecordFile& file) {
  if (std::holds_alternative<std::monostate>(cell)) return no_label;
  const auto* held = std::get_if<std::string>(&cell);
  const std::string text = held != nullptr ? to_lower(trim(*held)) : "a list";
  if (text.empty()) return no_label;
  if (const auto named = std::ranges::find(classes, text); named != classes.end()) {
    return static_cast<double>(named - classes.begin());
  }
  const std::optional<double> number = parse_number(text);
  // How Hugging Face marks the records of a test split.
  if (number == -1) return no_label;
  if (number && classes.empty()) return *number;
  if (number && *number >= 0 && *number < classes.size() && *number == std::floor(*number)) {
    return *number;
  }
  if (classes.empty()) {
    throw DataError("{}: the label {} is no number; correct it, or remove the record", file.place(),
                    quote(text));
  }
  throw DataError("{}: the label {} is no class; use 0 to {}, or one of {}", file.place(),
                  quote(text), classes.size() - 1, fmt::join(classes, ", "));
}

bool is_blank(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return trim(*text).empty();
  const auto* ids = std::get_if<std::vector<int64_t>>(&cell);
  return ids == nullptr || ids->empty();
}

void check_text(const Cell& cell, const std::string& name, const RecordFile& file,
                int64_t vocab_size) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    if (is_valid_utf8(*text)) return;
    throw DataError("{}: {} is not valid UTF-8; convert it", file.place(), quote(name));
  }
  const auto* ids = std::get_if<std::vector<int64_t>>(&cell);
  if (ids == nullptr) {
    throw DataError("{}: {} is null; fill it in, or remove the record", file.place(), quote(name));
  }
  for (const int64_t id : *ids) {
    if (id >= 0 && id < vocab_size) continue;
    throw DataError(
        "{}: {} holds the id {}, but the tokenizer's are 0 to {}; name the tokenizer that made it",
        file.place(), quote(name), id, vocab_size - 1);
  }
}

void read_records(const fs::path& path, RecordFile& file, const Reading& reading,
                  int64_t vocab_size, const PieceReceiver& receive) {
  const std::vector<size_t> columns = columns_of(path, file.names(), reading);
  file.select(columns);
  const size_t texts = reading.texts.size();
  std::vector<Cell> cells;
  while (file.next(cells)) {
    if (reading.has_documents()) {
      if (cells.size() > texts) drop_padding(cells.front(), cells.back(), file);
      if (is_blank(cells.front())) continue;
    }
    for (size_t i = 0; i < texts; ++i) {
      check_text(cells[i], file.names()[columns[i]], file, vocab_size);
      Piece piece{std::move(cells[i])};
      if (i + 1 == texts && !reading.label.empty()) {
        piece.label =
            cells.size() > texts ? label_of(cells.back(), reading.classes, file) : no_label;
      }
      receive(std::move(piece), file.position());
    }
  }
}

}  // namespace

void read_texts(const fs::path& path, const Reading& reading, const Tokenizer& tokenizer,
                const PieceReceiver& receive) {
  const FileFormat format = format_of(path);
  if (format == FileFormat::tokens) {
    throw DataError("{} is a token file; name the text that it was made from", path.string());
  }
  const auto read = [&](const std::unique_ptr<RecordFile>& file) {
    if (reading.plain_text == PlainText::line_with_text) {
      throw ConfigError(
          "line_by_line is for plain text, but each record of {} is a document; remove it",
          path.string());
    }
    if (file) read_records(path, *file, reading, tokenizer.vocab_size(), receive);
  };
  if (format != FileFormat::text) {
    read(open_records(path, format, reading));
    return;
  }
  TextInput input(path);
  if (!format_by_name(path) && input.peek().starts_with("{\"")) {
    read(open_json_lines(std::move(input)));
  } else if (reading.plain_text == PlainText::refused) {
    throw DataError(
        "{} is taken for plain text, which has no columns; end its name in .tsv or .jsonl",
        path.string());
  } else if (reading.plain_text == PlainText::file) {
    read_whole(input, tokenizer, receive);
  } else {
    read_lines(input, reading.plain_text == PlainText::any_line, receive);
  }
}

}  // namespace composer::detail
