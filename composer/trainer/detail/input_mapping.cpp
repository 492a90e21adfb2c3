#include <composer/trainer/detail/input_mapping.h>

#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/core/state.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;

std::string key_for(int64_t dimensions) { return fmt::format("map_{}d", dimensions); }

/// As in `map_2d: [data, none]`.
std::string entry_for(int64_t dimensions, bool splits_batch) {
  std::vector<std::string_view> axes(dimensions, "none");
  if (splits_batch && dimensions > 0) axes.front() = "data";
  return fmt::format("{}: [{}]", key_for(dimensions), fmt::join(axes, ", "));
}

int64_t dimensions_in(const std::string& key) {
  constexpr std::string_view prefix = "map_";
  uint8_t count = 0;
  if (key.starts_with(prefix)) {
    std::from_chars(key.data() + prefix.size(), key.data() + key.size(), count);
  }
  if (key != key_for(count)) throw ConfigError("has the key '{}'; use map_1d, map_2d, ...", key);
  return count;
}

bool is_none(const Json& item) {
  return item.is_null() || (item.is_string() && to_lower(item.get<std::string>()) == "none");
}

/// Empty for none.
std::string axis_in(const std::string& key, const Json& item) {
  if (is_none(item)) return {};
  if (item == "data" || item == "model") return item.get<std::string>();
  throw ConfigError("{} names the axis {}, which the mesh lacks; use data or none", key,
                    item.dump());
}

bool splits_first_dimension(const std::string& key, const Json& axes) {
  const int64_t dimensions = dimensions_in(key);
  const std::string usual = entry_for(dimensions, /*splits_batch=*/true);
  if (!axes.is_array() || std::cmp_not_equal(axes.size(), dimensions)) {
    throw ConfigError("{} must list an axis or none for each dimension; write {}", key, usual);
  }
  for (int64_t i = 1; i < dimensions; ++i) {
    if (const std::string axis = axis_in(key, axes[i]); !axis.empty()) {
      throw ConfigError(
          "{} splits dimension {} over {}, but a rank needs the whole of each sample, such as a "
          "sequence; write {}",
          key, i, axis, usual);
    }
  }
  const std::string first = dimensions > 0 ? axis_in(key, axes.front()) : "";
  if (first == "model") {
    throw ConfigError(
        "{} splits the batch over model, whose ranks must see the same samples; write {}", key,
        usual);
  }
  return first == "data";
}

std::string advice_for(const Batch& batch, int data_ranks) {
  std::set<int64_t> kinds;
  for (const Batch::Field& field : batch.fields()) kinds.insert(data_of(field.value).dim());
  std::vector<std::string> entries;
  entries.reserve(kinds.size());
  for (const int64_t kind : kinds) entries.push_back(entry_for(kind, /*splits_batch=*/true));
  return fmt::format(
      "every rank gets the whole batch, so the data axis of {} saves no time; to split the batch, "
      "set inputs_split_mapping: {{{}}}",
      data_ranks, fmt::join(entries, ", "));
}

}  // namespace

InputMapping InputMapping::of(const ParallelismHparams& hparams) {
  if (!hparams.inputs_split_mapping) return {};
  const Json entries = Json::parse(hparams.inputs_split_mapping->json);
  if (entries.empty()) {
    throw ConfigError("is empty, and so covers no batch; add {}, or remove it",
                      entry_for(2, /*splits_batch=*/true));
  }
  std::set<int64_t> covered;
  std::string splitting;
  std::string replicating;
  for (const auto& entry : entries.items()) {
    covered.insert(dimensions_in(entry.key()));
    if (is_none(entry.value())) continue;
    if (splits_first_dimension(entry.key(), entry.value())) {
      splitting = entry.key();
    } else if (!entry.value().empty()) {
      replicating = entry.key();
    }
  }
  if (!splitting.empty() && !replicating.empty()) {
    throw ConfigError(
        "{} splits the batch and {} does not, but a sample's fields must stay together; begin both "
        "with data",
        splitting, replicating);
  }
  return {.splits_batch = !splitting.empty(), .covered = std::move(covered)};
}

void MappingCheck::on(Event event, State& state) {
  // Prediction is not shared out.
  if (event != Event::after_dataloader && event != Event::eval_batch_start) return;
  for (const Batch::Field& field : state.batch.fields()) {
    const int64_t dimensions = data_of(field.value).dim();
    if (!mapping_.covered || mapping_.covered->contains(dimensions)) continue;
    throw ConfigError("inputs_split_mapping has no entry for the field '{}' of shape {}; add {}",
                      field.name, data_of(field.value).sizes(),
                      entry_for(dimensions, mapping_.splits_batch));
  }
  const int data_ranks = state.process_group->size() / model_ranks_;
  if (!mapping_.splits_batch && data_ranks > 1 && !std::exchange(advised_, true)) {
    state.notice(advice_for(state.batch, data_ranks));
  }
}

}  // namespace composer::detail
