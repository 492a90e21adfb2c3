// What the recommenders ask of their data, and how their tables follow it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <composer/core/data_shape.h>
#include <composer/core/feature_layout.h>
#include <composer/embedding/table_hparams.h>

namespace composer::detail {

/// The dataset's features, or none if it does not say. Throws ConfigError if it has edges.
FeatureLayout example_layout(std::string_view model, const DataShape& data);

/// The dataset's count of some features, or the model's `key` if the dataset has none. Throws
/// ConfigError if the two disagree.
int64_t feature_count(std::string_view key, std::optional<int64_t> given, int64_t in_data);

/// Replaces each table whose name has a `*` by one for each id feature that fits it and has no
/// table yet. All tables are then sorted by name, shorter ones first.
EmbeddingsHparams expand_tables(EmbeddingsHparams embeddings, const FeatureLayout& data);

/// A rule of the hparams of a model that compares the rows of different tables.
void check_same_width(Schema& s, const EmbeddingsHparams& embeddings);

}  // namespace composer::detail
