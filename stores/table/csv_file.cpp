#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>
#include <composer/stores/table/cells.h>
#include <composer/stores/table/csv_rows.h>
#include <composer/stores/table/decode.h>
#include <composer/stores/table/formats.h>

namespace composer::detail {
namespace {

/// The cells of a column, end to end.
class TextColumn {
 public:
  void add(std::string_view cell) {
    text_ += cell;
    starts_.push_back(text_.size());
  }
  int64_t size() const { return std::ssize(starts_) - 1; }
  std::string_view operator[](int64_t row) const {
    return std::string_view(text_).substr(starts_[row], starts_[row + 1] - starts_[row]);
  }

 private:
  std::string text_;
  std::vector<size_t> starts_{0};
};

/// What a column shows of its decimal mark: the first row with a number of each kind.
struct MarkEvidence {
  std::optional<int64_t> needs_point;
  std::optional<int64_t> needs_comma;
  /// Such as `1,234`.
  std::optional<int64_t> ambiguous;
  bool has_text = false;

  explicit MarkEvidence(const TextColumn& column) {
    for (int64_t row = column.size() - 1; row >= 0; --row) {
      const std::string_view cell = column[row];
      const bool with_point = !std::isnan(cell_number(cell, DecimalMark::point));
      const bool marked = cell.find_first_of(".,") != std::string_view::npos;
      const bool with_comma =
          marked ? !std::isnan(cell_number(cell, DecimalMark::comma)) : with_point;
      if (with_point != with_comma) (with_point ? needs_point : needs_comma) = row;
      if (with_point && with_comma && marked) ambiguous = row;
      has_text = has_text || (!with_point && !with_comma && !cell.empty());
    }
  }
};

class CsvFile : public TableFile {
 public:
  CsvFile(std::string name, CsvRows rows, std::optional<DecimalMark> mark)
      : name_(std::move(name)), delimiter_(rows.delimiter()), given_mark_(mark) {
    const CsvRow header = rows.row();
    names_.assign(header.cells.begin(), header.cells.begin() + header.width());
    columns_.resize(names_.size());
    std::optional<size_t> first_length;
    while (rows.next()) {
      const CsvRow& row = rows.row();
      if (!first_length) first_length = row.cells.size();
      check_length(row, header, *first_length);
      for (size_t i = 0; i < columns_.size(); ++i) columns_[i].add(row.cells[i]);
      lines_.push_back(row.line);
    }
    if (!rows.finished()) {
      throw DataError("{}, line {}: a quote never closes; close it or remove it", name_,
                      rows.row().line);
    }
    check_for_totals();
  }

  const std::vector<std::string>& names() const override { return names_; }
  int64_t rows() const override { return std::ssize(lines_); }

  std::vector<double> numbers(size_t column) const override {
    const DecimalMark mark = given_mark_ ? *given_mark_ : find_mark(column);
    std::vector<double> values(lines_.size());
    for (int64_t row = 0; row < std::ssize(values); ++row) {
      values[row] = cell_number(columns_[column][row], mark);
    }
    return values;
  }

  std::string text(size_t column, int64_t row) const override {
    return std::string(columns_[column][row]);
  }

  std::string place(size_t column, int64_t row) const override {
    return fmt::format("{}, line {}, column {}", name_, lines_[row], quote(names_[column]));
  }

 private:
  /// Empty cells may end a row, but not in one row alone, where they are a sign of shifted cells.
  void check_length(const CsvRow& row, const CsvRow& header, size_t first_length) const {
    const size_t length = row.cells.size();
    const bool usual =
        length == names_.size() || length == header.cells.size() || length == first_length;
    if (usual && length >= names_.size() && row.width() <= names_.size()) return;
    throw DataError(
        "{}, line {}: the row has {} cells between {}, but line {} names {} columns; {}", name_,
        row.line, usual && length > names_.size() ? row.width() : length, quote({&delimiter_, 1}),
        header.line, names_.size(),
        length < names_.size() ? "complete the row or remove it"
                               : "name every column, put quotes around cells that hold the "
                                 "delimiter, or set delimiter");
  }

  /// A row of sums or means could pass for a sample.
  void check_for_totals() const {
    constexpr auto words = std::to_array<std::string_view>(
        {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"});
    const TextColumn& first = columns_.front();
    const int64_t last = first.size() - 1;
    if (last < 1 || std::ranges::count(words, to_lower(first[last])) == 0) return;
    for (int64_t row = 0; row < last; ++row) {
      if (first[row] == first[last]) return;
    }
    throw DataError("{}: {} starts a row of totals or averages, which is no sample; remove the row",
                    place(0, last), quote(first[last]));
  }

  const MarkEvidence& evidence(size_t column) const {
    evidence_.resize(columns_.size());
    if (!evidence_[column]) evidence_[column].emplace(columns_[column]);
    return *evidence_[column];
  }

  /// The column's own numbers decide, or else those of the file's other columns.
  DecimalMark find_mark(size_t column) const {
    const MarkEvidence own = evidence(column);
    const TextColumn& cells = columns_[column];
    if (own.needs_point && own.needs_comma) {
      throw DataError("{}: {} has a decimal comma, but {} on line {} a point; write them alike",
                      place(column, *own.needs_comma), quote(cells[*own.needs_comma]),
                      quote(cells[*own.needs_point]), lines_[*own.needs_point]);
    }
    if (own.needs_comma) return DecimalMark::comma;
    if (own.needs_point || !own.ambiguous) return DecimalMark::point;

    bool point = false;
    bool comma = false;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const MarkEvidence& other = evidence(i);
      point = point || (other.needs_point && !other.has_text);
      comma = comma || (other.needs_comma && !other.has_text);
    }
    if (point != comma) return point ? DecimalMark::point : DecimalMark::comma;
    // Between commas, 1.234 is what every program writes for a fraction.
    int64_t row = *own.ambiguous;
    while (delimiter_ == ',' && !comma && cells[row].find(',') == std::string_view::npos) {
      if (++row == cells.size()) return DecimalMark::point;
    }
    throw DataError("{}: {} can be read in two ways; set decimal to point for {}, or comma for {}",
                    place(column, row), quote(cells[row]),
                    cell_number(cells[row], DecimalMark::point),
                    cell_number(cells[row], DecimalMark::comma));
  }

  std::string name_;
  char delimiter_;
  std::optional<DecimalMark> given_mark_;
  std::vector<std::string> names_;
  std::vector<TextColumn> columns_;
  std::vector<int64_t> lines_;
  mutable std::vector<std::optional<MarkEvidence>> evidence_;
};

}  // namespace

std::unique_ptr<TableFile> read_csv(const std::string& name, std::string bytes,
                                    const CsvDialect& dialect) {
  const std::string text = decode_text(name, std::move(bytes));
  return std::make_unique<CsvFile>(name, find_header(name, text, dialect), dialect.decimal);
}

}  // namespace composer::detail
