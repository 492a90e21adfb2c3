#include <composer/datasets/detail/table_columns.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/table_component.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/input_file.h>
#include <composer/datasets/table.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

/// After any gzip is inflated.
constexpr int64_t max_table_bytes = 2'000'000'000;

/// How pandas and R write the index of a data frame.
bool is_row_index(size_t column, std::string_view name) {
  return name.starts_with("__index_level_") ||
         (column == 0 && (name.empty() || name == "Unnamed: 0"));
}

}  // namespace

TableColumns::TableColumns(const TableDatasetHparams& hparams,
                           std::vector<std::string> expected_names)
    : name_(expand_home(hparams.path.string())) {
  InputFile input(name_);
  std::string bytes = input.read_rest(max_table_bytes);
  input.check_whole();
  file_ =
      table_component().table_reader(name_, std::move(bytes),
                                     {.delimiter = delimiter_named(hparams.delimiter.value_or("")),
                                      .decimal = hparams.decimal,
                                      .expected_names = std::move(expected_names)});
  if (rows() == 0) {
    throw DataError(
        "{} has no rows below the names of its columns; check that it is the right file", name_);
  }
}

bool TableColumns::contains(const std::string& name) const {
  return std::ranges::count(file_->names(), name) > 0;
}

size_t TableColumns::index_of(const std::string& name) const {
  const std::vector<std::string>& names = file_->names();
  const auto count = std::ranges::count(names, name);
  if (count == 1) return std::ranges::find(names, name) - names.begin();
  if (count > 1) {
    throw DataError("{} has {} columns named {}; rename all but one", name_, count, quote(name));
  }
  if (names.size() == 1) {
    throw DataError("{} has no column {}, but only one, {}; if those are several, set delimiter",
                    name_, quote(name), quote(names.front()));
  }
  if (parse_number(names.front())) {
    throw DataError("{} has no column {}, and starts with the number {}; add a first row of names",
                    name_, quote(name), names.front());
  }
  throw DataError("{} has no column {}; {}", name_, quote(name), suggest(name, names));
}

std::vector<std::string> TableColumns::names_except(
    const std::vector<std::string>& excluded) const {
  std::vector<std::string> kept;
  for (size_t column = 0; column < file_->names().size(); ++column) {
    const std::string& name = file_->names()[column];
    if (is_row_index(column, name) || std::ranges::count(excluded, name) > 0) continue;
    if (!name.empty()) kept.push_back(name);
    for (int64_t row = 0; name.empty() && row < rows(); ++row) {
      if (file_->text(column, row).empty()) continue;
      throw DataError("{}: column {} has values but no name; name it, or list features",
                      file_->place(column, row), column + 1);
    }
  }
  if (kept.empty()) throw DataError("{} has no column but the target; add features", name_);
  return kept;
}

std::vector<double> TableColumns::numbers(const std::string& name, bool may_be_missing) const {
  const size_t column = index_of(name);
  std::vector<double> values = file_->numbers(column);
  for (int64_t row = 0; row < std::ssize(values); ++row) {
    if (std::abs(values[row]) <= std::numeric_limits<float>::max()) continue;
    if (is_missing(column, row) && may_be_missing) {
      values[row] = NAN;
      continue;
    }
    check_present(column, row);
    throw DataError(
        "{}: {} is {}; correct it, or list the features to use without this column{}",
        file_->place(column, row), quote(file_->text(column, row)),
        std::isnan(values[row]) ? "not a number" : "too large for fp32",
        std::isnan(values[row]) ? ", or if it holds names, list it in categorical" : "");
  }
  return values;
}

bool TableColumns::is_missing(size_t column, int64_t row) const {
  constexpr auto markers =
      std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"});
  return std::ranges::count(markers, to_lower(file_->text(column, row))) > 0;
}

void TableColumns::check_present(size_t column, int64_t row, bool may_be_class) const {
  if (!is_missing(column, row)) return;
  const std::string cell = file_->text(column, row);
  throw DataError("{}: the value is missing{}; fill it in, or remove the row{}",
                  file_->place(column, row), cell.empty() ? "" : fmt::format(" ({})", cell),
                  may_be_class && !cell.empty()
                      ? ", or if it is a class, list all the labels in classes"
                  : may_be_class ? ""
                                 : ", or for a feature, set fill_missing");
}

std::optional<char> delimiter_named(std::string_view name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name.size() != 1 || name.find_first_of("\"\r\n") == 0) return std::nullopt;
  return name.front();
}

}  // namespace composer::detail
