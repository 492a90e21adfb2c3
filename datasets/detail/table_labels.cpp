#include <composer/datasets/detail/table_labels.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include <composer/base/error.h>
#include <composer/base/text.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

/// Above this, whole numbers are as likely to be counts or ages.
constexpr double greatest_evident_class = 20;

bool is_text(double value) { return std::isnan(value); }
bool is_whole(double value) { return value == std::floor(value); }

std::optional<double> class_number(const std::string& name) {
  const std::string word = to_lower(name);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return parse_number(name);
}

}  // namespace

Task find_task(const TableColumns& table, const std::string& target) {
  const TableFile& file = table.file();
  const size_t column = table.index_of(target);
  const std::vector<double> values = file.numbers(column);
  if (std::ranges::all_of(values, is_text)) {
    // Such as prices with a currency sign, each of which would become a class.
    const auto has_digit = [&](int64_t row) {
      return file.text(column, row).find_first_of("0123456789") != std::string::npos;
    };
    int64_t row = 0;
    while (row < table.rows() && has_digit(row)) ++row;
    if (row < table.rows()) return Task::classification;
    throw DataError("{}: {} is not a number; write plain numbers, or set task: classification",
                    file.place(column, 0), quote(file.text(column, 0)));
  }
  if (const auto text = std::ranges::find_if(values, is_text); text != values.end()) {
    const int64_t row = text - values.begin();
    table.check_present(column, row);
    throw DataError("{}: {} is text among numbers; correct it, or set task: classification",
                    file.place(column, row), quote(file.text(column, row)));
  }
  if (!std::ranges::all_of(values, is_whole)) return Task::regression;

  const std::set distinct(values.begin(), values.end());
  const double least = *distinct.begin();
  const double greatest = *distinct.rbegin();
  const bool has_gaps = greatest - least >= static_cast<double>(distinct.size());
  if ((least == 0 || least == 1) && greatest <= greatest_evident_class && !has_gaps) {
    return Task::classification;
  }
  throw DataError(
      "{}: whole numbers from {} to {} could be classes or amounts; set task to classification or "
      "regression",
      file.place(column, 0), least, greatest);
}

std::vector<std::string> find_classes(const TableColumns& table, const std::string& target) {
  const TableFile& file = table.file();
  const size_t column = table.index_of(target);
  const std::vector<double> values = file.numbers(column);
  std::vector<std::string> classes;
  const auto is_index = [](double x) { return is_whole(x) && x >= 0 && x < max_label_classes; };
  if (std::ranges::all_of(values, is_index)) {
    classes.resize(static_cast<size_t>(std::ranges::max(values)) + 1);
    for (size_t i = 0; i < classes.size(); ++i) classes[i] = std::to_string(i);
    return classes;
  }

  std::map<std::string, std::string> spellings;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string label = file.text(column, row);
    const auto [entry, is_new] = spellings.try_emplace(to_lower(label), label);
    if (entry->second != label) {
      throw DataError("{}: {} and {} differ only in case; spell them alike, or list classes",
                      file.place(column, row), quote(label), quote(entry->second));
    }
    if (!is_new) continue;
    table.check_present(column, row);
    classes.push_back(label);
    if (std::ssize(classes) > max_label_classes) {
      throw DataError("{}: there are more than {} classes; check the target",
                      file.place(column, row), max_label_classes);
    }
  }
  std::ranges::sort(classes);
  return classes;
}

bool are_indices(const std::vector<std::string>& classes) {
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] != std::to_string(i)) return false;
  }
  return true;
}

std::vector<int64_t> labels_of(const TableColumns& table, const std::string& target,
                               const std::vector<std::string>& classes) {
  std::map<std::string, int64_t> by_text;
  std::map<double, int64_t> by_number;
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    by_text.emplace(classes[i], i);
    if (const auto number = class_number(classes[i])) by_number.emplace(*number, i);
  }

  const TableFile& file = table.file();
  const size_t column = table.index_of(target);
  std::vector<double> values;
  std::vector<int64_t> labels(table.rows());
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string label = file.text(column, row);
    if (const auto found = by_text.find(label); found != by_text.end()) {
      labels[row] = found->second;
      continue;
    }
    if (values.empty()) values = file.numbers(column);
    if (is_text(values[row]) || !by_number.contains(values[row])) {
      table.check_present(column, row);
      throw DataError("{}: {} is not one of the training classes; list it in classes, or else {}",
                      file.place(column, row), quote(label), suggest(label, classes));
    }
    labels[row] = by_number.at(values[row]);
  }
  return labels;
}

}  // namespace composer::detail
