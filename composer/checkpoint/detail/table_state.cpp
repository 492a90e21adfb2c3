#include <composer/checkpoint/detail/table_state.h>

#include <algorithm>
#include <array>
#include <string_view>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/checkpoint/detail/saved_shards.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/table_names.h>

namespace composer::detail {
namespace {

std::string_view rule_of(const LiveTable& table) {
  constexpr std::array names{"sgd", "adagrad", "rowwise_adagrad", "adam", "partial_rowwise_adam"};
  return names.at(static_cast<size_t>(table.hparams().optimizer.rule().rule));
}

std::string learner_name(const LiveTable& table, std::string_view role) {
  return fmt::format("{}{}/{}/{}", table_learners_prefix, rule_of(table), table.weight_name, role);
}

std::string ids_name(const LiveTable& table) {
  return std::string(model_prefix) + entity_ids_name(table.weight_name);
}

/// A rank's part of one of a table's tensors.
struct Part {
  std::string name;
  at::Tensor values;
  Portion::Box box;
  /// All parts that hold a row have its row-wise moment, and all have the count of steps.
  bool is_first = true;
};

/// The count of steps comes last.
std::vector<Part> parts_of(const LiveTable& table) {
  const EmbeddingTable* held = table.held();
  if (held == nullptr) return {};
  const auto& [rows, columns] = held->part();
  const Portion::Box box{{rows.total, columns.total}, {rows.begin, columns.begin}};
  std::vector<Part> parts{{std::string(model_prefix) + table.weight_name, held->weight(), box}};
  if (held->first_moment().defined()) {
    parts.push_back({learner_name(table, "first_moment"), held->first_moment(), box});
  }
  if (held->second_moment().defined()) {
    parts.push_back({learner_name(table, "second_moment"), held->second_moment(), box});
    if (is_rowwise(held->options().optimizer.rule)) {
      parts.back().box = {{rows.total, 1}, {rows.begin, 0}};
      parts.back().is_first = columns.begin == 0;
    }
  }
  parts.push_back({.name = learner_name(table, "steps"),
                   .values = at::scalar_tensor(held->steps(), at::kLong),
                   .is_first = rows.begin == 0 && columns.begin == 0});
  return parts;
}

void take_steps(const LiveTable& table, const std::vector<Part>& parts) {
  if (!parts.empty()) table.held()->set_steps(parts.back().values.item<int64_t>());
}

void check_shape(const std::string& name, at::IntArrayRef saved, at::IntArrayRef live) {
  if (saved == live) return;
  throw DataError("'{}' was saved with shape {}, but the table's has shape {}", name, saved, live);
}

}  // namespace

NamedTensors TableState::save_state() const {
  NamedTensors saved;
  for (const LiveTable& table : tables_) {
    for (const Part& part : parts_of(table)) saved[part.name] = part.values;
    if (table.entity_ids.defined()) saved[ids_name(table)] = table.entity_ids;
  }
  return saved;
}

void TableState::restore_state(const NamedTensors& saved) {
  for (const LiveTable& table : tables_) {
    for (const Part& part : parts_of(table)) {
      check_shape(part.name, saved_tensor(saved, part.name).sizes(), part.values.sizes());
    }
    const auto ids = saved.find(ids_name(table));
    table.check_vocabulary(ids == saved.end() ? at::Tensor() : ids->second, "that state", "");
  }
  for (const LiveTable& table : tables_) {
    const std::vector<Part> parts = parts_of(table);
    for (const Part& part : parts) part.values.copy_(saved.at(part.name));
    take_steps(table, parts);
    table.mark_filled();
  }
}

bool TableState::is_saved_here() const {
  return std::ranges::any_of(tables_, &LiveTable::is_saved_here);
}

std::map<std::string, std::optional<Portion::Box>> TableState::boxes() const {
  std::map<std::string, std::optional<Portion::Box>> boxes;
  for (const LiveTable& table : tables_) {
    for (const Part& part : parts_of(table)) {
      const bool is_own = table.is_saved_here() && part.is_first;
      boxes[part.name] = is_own ? std::optional(part.box) : std::nullopt;
    }
  }
  return boxes;
}

void TableState::check_optimizers(const Checkpoint& checkpoint, const NamedTensors& wanted) const {
  for (const auto& [name, tensor] : tensors_under(table_learners_prefix, wanted)) {
    const auto table = std::ranges::find(tables_, parameter_of(name), &LiveTable::weight_name);
    const std::string rule = name.substr(0, name.find('/'));
    if (table == tables_.end() || rule == rule_of(*table)) continue;
    throw ConfigError(
        "the table '{}' of {} was trained with {}, not {}; use that optimizer, or give the "
        "checkpoint as load_path with learners/tables in load_ignore_keys",
        table->hparams().name, checkpoint.location, rule, rule_of(*table));
  }
}

void TableState::load_optimizers(const Checkpoint& checkpoint, const NamedTensors& wanted) const {
  for (const LiveTable& table : tables_) {
    const std::vector<Part> parts = parts_of(table);
    for (const Part& part : parts) {
      const auto saved = wanted.find(part.name);
      if (saved == wanted.end()) continue;
      check_shape(part.name, saved->second.sizes(), part.box.whole_shape);
      read_box(checkpoint, saved->second, part.box.offset, part.values);
    }
    take_steps(table, parts);
  }
}

}  // namespace composer::detail
