#include <composer/stores/table/csv_rows.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <tuple>

#include <arrow/csv/parser.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/stores/table/cells.h>

namespace composer::detail {
namespace {

constexpr int most_rows_to_header = 50;

std::string_view cell_text(std::string_view raw, bool quoted) {
  const std::string_view cell = unpadded(raw);
  // Arrow takes a quote after padding, as in `a, "b"`, for part of the value.
  const bool padded_quote = !quoted && cell.size() > 1 && cell.front() == '"' && cell.back() == '"';
  return padded_quote ? unpadded(cell.substr(1, cell.size() - 2)) : cell;
}

/// Excel's first line `sep=;`.
std::optional<char> declared_delimiter(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  constexpr std::string_view key = "sep=";
  if (text.size() <= key.size() || to_lower(text.substr(0, key.size())) != key) return std::nullopt;
  return text[key.size()];
}

bool has_number(const CsvRow& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) {
    return !std::isnan(cell_number(cell, DecimalMark::point)) ||
           !std::isnan(cell_number(cell, DecimalMark::comma));
  });
}

/// How much a row looks like the header; greater is more. One that has expected names and is no
/// lone title wins if it comes first. Of rows without them, the fullest does.
auto header_score(const CsvRow& row, const std::set<std::string>& expected) {
  std::set<std::string> found;
  int64_t filled = 0;
  for (const std::string& cell : row.cells) {
    filled += !cell.empty();
    if (const std::string name = to_lower(cell); expected.contains(name)) found.insert(name);
  }
  const int64_t earliness = -row.line;
  return found.empty() ? std::tuple(size_t{0}, !has_number(row) && filled > 1, filled, earliness)
                       : std::tuple(found.size(), filled > 1, earliness, filled);
}

}  // namespace

size_t CsvRow::width() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool CsvRows::next() {
  while (!rest_.empty() && parse_row()) {
    if (row_.width() > 0) return true;
  }
  return false;
}

bool CsvRows::parse_row() {
  row_.line = lines_read_ + 1;
  row_.cells.clear();
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter_;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;
  // The parser allocates as much as it is shown, so it sees more than a line only if it needs to.
  for (size_t shown = rest_.find('\n') + 1;; shown *= 2) {
    arrow::csv::BlockParser parser(options, /*num_cols=*/-1, /*first_row=*/-1, /*max_num_rows=*/1);
    uint32_t used = 0;
    if (parser.Parse(rest_.substr(0, shown), &used).ok() && parser.num_rows() == 1) {
      std::ignore = parser.VisitLastRow([&](const uint8_t* data, uint32_t size, bool quoted) {
        row_.cells.emplace_back(cell_text({reinterpret_cast<const char*>(data), size}, quoted));
        return arrow::Status::OK();
      });
      lines_read_ += std::ranges::count(rest_.substr(0, used), '\n');
      rest_.remove_prefix(used);
      return true;
    }
    if (shown >= rest_.size()) return false;
  }
}

CsvRows find_header(const std::string& name, std::string_view text, const CsvDialect& dialect) {
  std::set<std::string> expected;
  for (const std::string& column : dialect.expected_names) expected.insert(to_lower(column));
  const std::optional<char> declared = declared_delimiter(text);
  const std::optional<char> known = dialect.delimiter ? dialect.delimiter : declared;

  std::optional<CsvRows> best;
  for (const char delimiter : known ? std::string(1, *known) : std::string(",;\t|")) {
    CsvRows rows(text, delimiter);
    if (declared) rows.next();
    size_t widest = 0;
    for (int count = 0; count < most_rows_to_header && rows.next(); ++count) {
      // A row of data is no header, even if it holds a label that is spelt like a column.
      if (rows.row().width() <= widest && has_number(rows.row())) continue;
      widest = std::max(widest, rows.row().width());
      if (!best || header_score(rows.row(), expected) > header_score(best->row(), expected)) {
        best = rows;
      }
    }
  }
  if (!best) {
    throw DataError(
        "{} is empty, or starts with a quote that never closes; check that it is the right file",
        name);
  }
  return *best;
}

}  // namespace composer::detail
