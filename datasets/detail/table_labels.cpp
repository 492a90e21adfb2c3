#include <composer/datasets/detail/table_labels.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/loaded_samples.h>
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

/// Empty unless all values are whole numbers, and few enough to be classes.
std::vector<std::string> whole_number_classes(const std::vector<double>& values) {
  const auto is_exact = [](double x) { return is_whole(x) && std::abs(x) < 1e15; };
  if (!std::ranges::all_of(values, is_exact)) return {};
  std::set<int64_t> labels;
  for (const double value : values) labels.insert(static_cast<int64_t>(value));
  const int64_t greatest = *labels.rbegin();
  if (*labels.begin() >= 0 && greatest < 2 * std::ssize(labels)) {
    for (int64_t label = 0; label < greatest; ++label) labels.insert(label);
  }
  if (std::ssize(labels) > max_label_classes) return {};
  std::vector<std::string> classes;
  classes.reserve(labels.size());
  for (const int64_t label : labels) classes.push_back(std::to_string(label));
  return classes;
}

}  // namespace

SupervisedTask find_task(const TableColumns& table, const std::string& target) {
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
    if (row < table.rows()) return SupervisedTask::classification;
    throw DataError("{}: {} is not a number; write plain numbers, or set task: classification",
                    file.place(column, 0), quote(file.text(column, 0)));
  }
  if (const auto text = std::ranges::find_if(values, is_text); text != values.end()) {
    const int64_t row = text - values.begin();
    table.check_present(column, row, /*may_be_class=*/true);
    throw DataError("{}: {} is text among numbers; correct it, or set task: classification",
                    file.place(column, row), quote(file.text(column, row)));
  }
  if (!std::ranges::all_of(values, is_whole)) return SupervisedTask::regression;

  const std::set distinct(values.begin(), values.end());
  const double least = *distinct.begin();
  const double greatest = *distinct.rbegin();
  const bool has_gaps = greatest - least >= static_cast<double>(distinct.size());
  if ((least == 0 || least == 1) && greatest <= greatest_evident_class && !has_gaps) {
    return SupervisedTask::classification;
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
  std::vector<std::string> classes = whole_number_classes(values);
  if (!classes.empty()) return classes;

  std::map<std::string, std::string> spellings;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string label = file.text(column, row);
    const auto [entry, is_new] = spellings.try_emplace(to_lower(label), label);
    if (entry->second != label) {
      throw DataError("{}: {} and {} differ only in case; spell them alike, or list classes",
                      file.place(column, row), quote(label), quote(entry->second));
    }
    if (!is_new) continue;
    table.check_present(column, row, /*may_be_class=*/true);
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
      table.check_present(column, row, /*may_be_class=*/true);
      throw DataError("{}: {} is not one of the training classes; list it in classes, or else {}",
                      file.place(column, row), quote(label), suggest(label, classes));
    }
    labels[row] = by_number.at(values[row]);
  }
  return labels;
}

std::string count_classes(std::span<const int64_t> labels,
                          const std::vector<std::string>& classes) {
  constexpr size_t most_listed = 20;
  std::vector<int64_t> counts(classes.size());
  for (const int64_t label : labels) ++counts[label];
  std::vector<size_t> listed(classes.size());
  std::iota(listed.begin(), listed.end(), 0);
  std::string text = fmt::format("{} class{}", classes.size(), classes.size() == 1 ? "" : "es");
  if (listed.size() > most_listed) {
    std::ranges::sort(listed, {}, [&](size_t label) { return std::pair(counts[label], label); });
    listed.resize(most_listed);
    text += ", the rarest being";
  }
  for (const size_t label : listed) {
    text += fmt::format("{} {} ({})", label == listed.front() ? ':' : ',', quote(classes[label]),
                        counts[label]);
  }
  return text;
}

}  // namespace composer::detail
