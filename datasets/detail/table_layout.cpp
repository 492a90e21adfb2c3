#include <composer/datasets/detail/table_layout.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string_view>

#include <ATen/ATen.h>

#include <composer/base/detail/text.h>
#include <composer/datasets/detail/loaded_samples.h>
#include <composer/datasets/detail/table_labels.h>
#include <composer/datasets/table.h>

namespace composer::detail {
namespace {

constexpr size_t max_categories = 1000;
constexpr std::string_view categories_prefix = "categories of ";

TableLayout::Names find_categories(const TableColumns& table, const std::string& feature) {
  const size_t column = table.index_of(feature);
  std::set<std::string> found;
  for (int64_t row = 0; row < table.rows(); ++row) {
    found.insert(table.file().text(column, row));
    if (found.size() <= max_categories) continue;
    throw DataError(
        "{}: the column has more than {} different values; group the rare ones, or "
        "list the features to use without it",
        table.file().place(column, row), max_categories);
  }
  return {found.begin(), found.end()};
}

/// The mean and the deviation of the values that are there, in the rows that are served.
std::pair<double, double> statistics_of(const TableColumns& table, const std::string& feature,
                                        const TableDatasetHparams& hparams) {
  const bool fills = hparams.fill_missing.value_or(false);
  at::Tensor values =
      served_rows(at::tensor(table.numbers(feature, fills), at::kDouble), hparams.holdout);
  if (fills) values = values.masked_select(values.isnan().logical_not());
  if (values.numel() == 0) {
    throw DataError("{}: the column '{}' has no value at all; list the features to use without it",
                    hparams.path.string(), feature);
  }
  const bool constant = values.min().equal(values.max());
  return {values.mean().item<double>(),
          constant ? 1 : values.std(/*unbiased=*/false).item<double>()};
}

void mark_categories(const TableColumns& table, const std::string& feature,
                     const TableLayout::Names& categories, const at::Tensor& inputs) {
  const size_t column = table.index_of(feature);
  auto cells = inputs.zero_().accessor<float, 2>();
  for (int64_t row = 0; row < table.rows(); ++row) {
    const auto found = std::ranges::equal_range(categories, table.file().text(column, row));
    if (!found.empty()) cells[row][found.begin() - categories.begin()] = 1;
  }
}

}  // namespace

TableLayout find_layout(const TableColumns& table, const TableDatasetHparams& hparams) {
  // First, so that a misspelt target is not taken for a feature.
  for (const std::string& name : hparams.target) table.index_of(name);
  TableLayout layout{.features = hparams.features,
                     .target = hparams.target,
                     .classes = hparams.classes,
                     .standardizes = hparams.standardize.value_or(false),
                     .fills_missing = hparams.fill_missing.value_or(false)};
  if (layout.features.empty()) layout.features = table.names_except(hparams.target);
  if (hparams.classes.empty() && hparams.target.size() == 1) {
    const std::string& target = hparams.target.front();
    const SupervisedTask task = hparams.task ? *hparams.task : find_task(table, target);
    if (task == SupervisedTask::classification) layout.classes = find_classes(table, target);
  }
  for (const std::string& name : hparams.categorical) {
    layout.categories[name] = find_categories(table, name);
    if (std::ranges::count(layout.features, name) > 0) continue;
    throw ConfigError(
        "table: '{}' is in categorical, but is no feature; add it to features, or remove it", name);
  }

  if (!layout.standardizes && !layout.fills_missing) return layout;
  for (const std::string& name : layout.features) {
    const auto [mean, deviation] = layout.categories.contains(name)
                                       ? std::pair(0.0, 1.0)
                                       : statistics_of(table, name, hparams);
    layout.means.push_back(mean);
    layout.deviations.push_back(deviation);
  }
  return layout;
}

at::Tensor TableLayout::inputs_of(const TableColumns& table) const {
  int64_t width = std::ssize(features);
  for (const auto& [name, values] : categories) width += std::ssize(values) - 1;
  at::Tensor inputs = at::empty({table.rows(), width}, at::kFloat);
  int64_t next = 0;
  for (size_t i = 0; i < features.size(); ++i) {
    if (const auto found = categories.find(features[i]); found != categories.end()) {
      mark_categories(table, features[i], found->second,
                      inputs.narrow(1, next, std::ssize(found->second)));
      next += std::ssize(found->second);
      continue;
    }
    // Standardised before it is rounded to fp32, which keeps the digits of values far from zero.
    const at::Tensor values = at::tensor(table.numbers(features[i], fills_missing), at::kDouble);
    if (fills_missing) values.nan_to_num_(means[i]);
    if (standardizes) values.sub_(means[i]).div_(deviations[i]);
    inputs.select(1, next++).copy_(values);
  }
  return inputs;
}

TableLayout::Names TableLayout::categorical() const {
  Names names;
  for (const auto& [name, values] : categories) names.push_back(name);
  return names;
}

Conventions TableLayout::conventions() const {
  Conventions all{{"features", features}, {"target", target}, {"preparation", {}}};
  if (!classes.empty()) all["classes"] = classes;
  if (standardizes) all["preparation"].emplace_back("standardize");
  if (fills_missing) all["preparation"].emplace_back("fill_missing");
  for (size_t i = 0; i < means.size(); ++i) {
    all["means"].push_back(fmt::to_string(means[i]));
    all["deviations"].push_back(fmt::to_string(deviations[i]));
  }
  for (const auto& [name, values] : categories) all[std::string(categories_prefix) + name] = values;
  return all;
}

std::optional<TableLayout> TableLayout::from(const Conventions& conventions) {
  if (!conventions.contains("features") || !conventions.contains("preparation"))
    return std::nullopt;
  const auto words = [&](const std::string& name) {
    return conventions.contains(name) ? conventions.at(name) : Names();
  };
  TableLayout layout{.features = words("features"),
                     .target = words("target"),
                     .classes = words("classes"),
                     .standardizes = std::ranges::count(words("preparation"), "standardize") > 0,
                     .fills_missing = std::ranges::count(words("preparation"), "fill_missing") > 0};
  const auto numbers = [&](const std::string& name) {
    std::vector<double> values;
    for (const std::string& word : words(name)) {
      if (const auto value = parse_number(word)) values.push_back(*value);
    }
    return values;
  };
  layout.means = numbers("means");
  layout.deviations = numbers("deviations");
  for (const std::string& feature : layout.features) {
    const Names values = words(std::string(categories_prefix) + feature);
    if (!values.empty()) layout.categories[feature] = values;
  }
  const size_t count = layout.features.size();
  const bool has_statistics = layout.means.size() == count && layout.deviations.size() == count;
  const bool has_repeats = std::set(layout.features.begin(), layout.features.end()).size() < count;
  if (layout.target.empty() || has_repeats ||
      ((layout.standardizes || layout.fills_missing) && !has_statistics)) {
    throw DataError(
        "the checkpoint's record of its training table is incomplete; use another checkpoint");
  }
  return layout;
}

}  // namespace composer::detail
