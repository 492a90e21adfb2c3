#include <composer/datasets/detail/recsys/layouts.h>

#include <algorithm>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

bool same_feature(const IdFeature& a, const IdFeature& b) {
  if (a.name != b.name || a.rows != b.rows || a.knows_text != b.knows_text) return false;
  if (!a.known_ids.defined() || !b.known_ids.defined()) return a.known_ids.is_same(b.known_ids);
  return a.known_ids.equal(b.known_ids);
}

bool same_relation(const Relation& a, const Relation& b) {
  return a.name == b.name && a.lhs == b.lhs && a.rhs == b.rhs;
}

void check_width(std::string_view dataset, std::string_view kind, int64_t given, int64_t needed) {
  // A model that has no use for the field does not read it.
  if (needed == 0 || given == needed) return;
  throw ConfigError("{} gives {} {} features, but the model takes {}; make them agree", dataset,
                    given, kind, needed);
}

}  // namespace

void check_features(std::string_view dataset, const FeatureLayout& given,
                    const FeatureLayout& needed) {
  if (!needed.relations.empty()) {
    throw ConfigError("{} gives examples, but the model learns from edges; use parquet_edges",
                      dataset);
  }
  check_width(dataset, "dense", given.dense, needed.dense);
  check_width(dataset, "binary", given.binary, needed.binary);
  if (given.columns != needed.columns &&
      std::ranges::is_permutation(given.columns, needed.columns)) {
    const auto [own, trained] = std::ranges::mismatch(given.columns, needed.columns);
    throw ConfigError(
        "{} has the feature '{}' where the model takes '{}'; give all datasets their dense and "
        "binary features in one order",
        dataset, *own, *trained);
  }
  const std::vector<std::string> names = names_of(given.ids);
  for (const IdFeature& feature : needed.ids) {
    if (std::ranges::count(names, feature.name) > 0) continue;
    throw ConfigError("{} has no id feature for the model's table '{}'; {}", dataset, feature.name,
                      names.empty() ? "add it, or remove the table" : suggest(feature.name, names));
  }
  if (given.tasks.empty() || needed.tasks.empty() || given.tasks == needed.tasks) return;
  if (given.tasks.size() == 1 && needed.tasks.size() == 1) return;
  throw ConfigError(
      "{} has the labels {}, but the model's tasks are {}; give both the same, in the same order",
      dataset, given.tasks, needed.tasks);
}

void check_id_kind(std::string_view dataset, const IdFeature& table, bool is_text) {
  if (!table.known_ids.defined() || table.knows_text == is_text) return;
  const std::string_view given = is_text ? "text" : "integers";
  throw ConfigError(
      "{} gives '{}' as {}, but the table's vocab holds {}, so no id would be known; build the "
      "vocab from {}",
      dataset, table.name, given, is_text ? "integers" : "text", given);
}

bool same_layout(const FeatureLayout& a, const FeatureLayout& b) {
  return a.dense == b.dense && a.binary == b.binary && a.tasks == b.tasks &&
         a.columns == b.columns && std::ranges::equal(a.ids, b.ids, same_feature) &&
         std::ranges::equal(a.relations, b.relations, same_relation);
}

std::vector<std::string> names_of(const std::vector<IdFeature>& features) {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &IdFeature::name);
  return names;
}

std::string summary_of(const FeatureLayout& layout) {
  std::vector<std::string> parts;
  const auto count = [&](int64_t number, std::string_view what) {
    if (number > 0) parts.push_back(fmt::format("{} {}{}", number, what, number > 1 ? "s" : ""));
  };
  count(layout.dense, "dense feature");
  count(layout.binary, "binary feature");
  count(std::ssize(layout.ids), "id feature");
  count(std::ssize(layout.relations), "relation");
  if (!layout.tasks.empty()) {
    parts.push_back(fmt::format("the task{} {}", layout.tasks.size() > 1 ? "s" : "",
                                fmt::join(layout.tasks, ", ")));
  }
  if (parts.size() < 2) return parts.empty() ? "" : parts.front();
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

}  // namespace composer::detail
