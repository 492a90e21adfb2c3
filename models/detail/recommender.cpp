#include <composer/models/detail/recommender.h>

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

bool is_pattern(const std::string& name) { return name.find('*') != std::string::npos; }

std::string with_name(std::string text, const std::string& name) {
  const size_t star = text.find('*');
  return star == std::string::npos ? text : text.replace(star, 1, name);
}

}  // namespace

FeatureLayout example_layout(std::string_view model, const DataShape& data) {
  if (!data.features) return {};
  if (!data.features->relations.empty()) {
    throw ConfigError(
        "{} ranks examples by their features, and the dataset has edges; use the model twhin, or "
        "the dataset criteo, tfrecord or parquet_features",
        model);
  }
  return *data.features;
}

int64_t feature_count(std::string_view key, std::optional<int64_t> given, int64_t in_data) {
  if (given && in_data > 0 && *given != in_data) {
    throw ConfigError("the model's {} is {}, but the dataset has {}; remove the key", key, *given,
                      in_data);
  }
  return given.value_or(in_data);
}

EmbeddingsHparams expand_tables(EmbeddingsHparams embeddings, const FeatureLayout& data) {
  std::vector<std::string> features(data.ids.size());
  std::ranges::transform(data.ids, features.begin(), &IdFeature::name);
  auto& [tables, tables_to_log, keep_on_cpu] = embeddings;
  const auto written = tables;
  const auto name_of_table = [](const auto& table) { return table.name; };
  if (std::erase_if(tables, [](const auto& table) { return is_pattern(table.name); }) == 0) {
    return embeddings;
  }
  for (const auto& pattern : written) {
    if (!is_pattern(pattern.name)) continue;
    const bool is_logged = std::erase(tables_to_log, pattern.name) > 0;
    const size_t before = tables.size();
    for (const std::string& feature : features) {
      if (!matches_glob(pattern.name, feature)) continue;
      if (std::ranges::count(tables, feature, name_of_table) > 0) continue;
      auto& table = tables.emplace_back(pattern);
      table.name = feature;
      if (table.vocab) table.vocab = with_name(table.vocab->string(), feature);
      if (auto& source = table.pretrained) source->emb_name = with_name(source->emb_name, feature);
      if (is_logged) tables_to_log.push_back(feature);
    }
    if (tables.size() > before) continue;
    throw ConfigError(
        "the table '{}' fits no id feature that lacks a table, among the dataset's {}; rename or "
        "remove it",
        pattern.name, features);
  }
  // Weights depend on the order, which therefore must not be that of one dataset.
  std::ranges::sort(tables, {},
                    [](const auto& table) { return std::pair(table.name.size(), table.name); });
  return embeddings;
}

void check_same_width(Schema& s, const EmbeddingsHparams& embeddings) {
  for (const auto& table : embeddings.tables) {
    const auto& first = embeddings.tables.front();
    if (table.embedding_dim == first.embedding_dim) continue;
    return s.check(false, "embeddings",
                   fmt::format("'{}' has embedding_dim {}, and '{}' {}; make them all equal",
                               first.name, first.embedding_dim, table.name, table.embedding_dim));
  }
}

}  // namespace composer::detail
