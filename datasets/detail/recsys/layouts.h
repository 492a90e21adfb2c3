#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <composer/core/feature_layout.h>

namespace composer::detail {

/// Throws ConfigError, which starts with `dataset`, unless examples that are laid out as `given`
/// have what a model needs. They may have more id features, and no labels. A lone task may go by
/// any name.
void check_features(std::string_view dataset, const FeatureLayout& given,
                    const FeatureLayout& needed);

/// Throws ConfigError if the ids are text and the table's vocabulary has integers, or the reverse:
/// every id would be unknown, which `drop` and `modulo` would hide.
void check_id_kind(std::string_view dataset, const IdFeature& table, bool is_text);

bool same_layout(const FeatureLayout& a, const FeatureLayout& b);

std::vector<std::string> names_of(const std::vector<IdFeature>& features);

/// Such as `13 dense features, 26 id features and the task label`.
std::string summary_of(const FeatureLayout& layout);

}  // namespace composer::detail
