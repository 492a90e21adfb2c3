// What a run's state calls the tensors of an embedding table. The model's are TorchRec's names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace composer::detail {

inline constexpr std::string_view table_mark = "embedding_bags.";
inline constexpr std::string_view weight_suffix = ".weight";
/// Then come the rule, the weight's name and the role: `adam/embedding_bags.user.weight/steps`.
inline constexpr std::string_view table_learners_prefix = "learners/tables/";

inline std::string table_weight_name(std::string_view prefix, std::string_view table) {
  return fmt::format("{}{}{}{}", prefix, table_mark, table, weight_suffix);
}

/// `embeddings.embedding_bags.user.weight` gives `user`.
inline std::optional<std::string_view> table_of(std::string_view weight) {
  if (!weight.ends_with(weight_suffix)) return std::nullopt;
  weight.remove_suffix(weight_suffix.size());
  const size_t mark = weight.find(table_mark);
  if (mark == std::string_view::npos) return std::nullopt;
  return weight.substr(mark + table_mark.size());
}

/// The tensor beside a weight that holds its vocabulary.
inline std::string entity_ids_name(std::string_view weight) {
  if (weight.ends_with(weight_suffix)) weight.remove_suffix(weight_suffix.size());
  return fmt::format("{}.entity_ids", weight);
}

}  // namespace composer::detail
