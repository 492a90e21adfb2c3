#include <composer/trainer/detail/resume.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/checkpoint/detail/copy_weights.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/joint_read.h>
#include <composer/checkpoint/detail/saved_shards.h>
#include <composer/checkpoint/detail/table_names.h>
#include <composer/checkpoint/detail/table_state.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/hparams/detail/flatten.h>

namespace composer::detail {
namespace {

/// The name of a moment or an average, once surgery has moved its parameter.
std::string follow_parameter(std::string name, const Renames& renames) {
  const auto moved = renames.find(parameter_of(name));
  if (moved == renames.end()) return name;
  const size_t length = moved->first.size();
  name.replace(name.rfind('/') - length, length, moved->second);
  return name;
}

/// All that is to be restored beside the model.
Checkpoint wanted_state(const Checkpoint& checkpoint, Start start, const Renames& renames,
                        StatePatterns& ignored) {
  Checkpoint wanted{.degree = checkpoint.degree};
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(model_prefix) || ignored.pick(name)) continue;
    const bool of_training =
        name.starts_with(learners_prefix) || name.starts_with(algorithms_prefix);
    const std::string moved = of_training ? follow_parameter(name, renames) : name;
    // Moments and averages belong to their weights.
    const auto weight_is_ignored = [&](const std::string& key) {
      return ignored.pick(std::string(model_prefix) + parameter_of(key));
    };
    if (of_training && (weight_is_ignored(name) || weight_is_ignored(moved))) continue;
    // The rest refers to times, which mean nothing once the clock is set back.
    if (start == Start::fresh && !of_training) continue;
    wanted.tensors[moved] = tensor;
    if (checkpoint.rows.contains(name)) wanted.rows[moved] = checkpoint.rows.at(name);
  }
  return wanted;
}

/// The plugins of a kind, such as `learners/`, that have saved state but are not in the run.
std::set<std::string> absent(std::string_view kind, const NamedTensors& saved,
                             const StatefulParts& parts) {
  std::set<std::string> names;
  for (const auto& item : tensors_under(kind, saved)) {
    const std::string name = item.first.substr(0, item.first.find('/'));
    if (!parts.contains(fmt::format("{}{}/0/", kind, name))) names.insert(name);
  }
  return names;
}

/// Several learners save under `NAME.OPTIMIZER`, and a single one under its optimizer alone.
std::string advice_on_learner(const std::string& saved, const State& state) {
  const size_t dot = saved.find('.');
  if (dot != std::string::npos) {
    return fmt::format("several learners, of which '{}' had {}; keep their names and optimizers",
                       saved.substr(0, dot), saved.substr(dot + 1));
  }
  return saved + (state.learners.size() > 1 ? " alone; use one learner" : "; use that optimizer");
}

void check_plugins(const std::string& location, const NamedTensors& saved,
                   const StatefulParts& parts, const State& state) {
  auto optimizers = absent("learners/", saved, parts);
  optimizers.erase("tables");
  if (!state.learners.empty() && !optimizers.empty()) {
    throw ConfigError(
        "{} was trained with {}, or give the checkpoint as load_path with state/optimizers in "
        "load_ignore_keys",
        location, advice_on_learner(*optimizers.begin(), state));
  }
  for (const std::string& name : absent("algorithms/", saved, parts)) {
    state.notice(fmt::format("{} holds the state of {}, which this run lacks", location, name));
  }
}

/// As it would be written in YAML's flow style.
std::string in_one_line(const std::string& name, const std::string& hparams) {
  std::vector<std::string> fields;
  std::ranges::transform(
      flatten_yaml(hparams, name), std::back_inserter(fields),
      [](const auto& field) { return fmt::format("{}: {}", field.first, field.second); });
  return fmt::format("{}: {{{}}}", name, fmt::join(fields, ", "));
}

void check_surgery(const Checkpoint& checkpoint, const std::vector<std::string>& excluded,
                   const State& state) {
  if (!checkpoint.info) return;
  std::vector<std::string> missing;
  for (const auto& [name, hparams] : checkpoint.info->surgery) {
    if (std::ranges::count(excluded, name) > 0) continue;
    const auto ours = state.surgery.find(name);
    if (ours == state.surgery.end()) {
      missing.push_back(in_one_line(name, hparams));
    } else if (ours->second != hparams) {
      state.notice(fmt::format("{} was trained with other settings, {}", checkpoint.location,
                               in_one_line(name, hparams)));
    }
  }
  for (const auto& [name, hparams] : state.surgery) {
    if (checkpoint.info->surgery.contains(name)) continue;
    state.notice(fmt::format("{} was trained without {}, which changes what its weights compute",
                             checkpoint.location, name));
  }
  for (const std::string& name : excluded) {
    if (checkpoint.info->surgery.contains(name)) continue;
    state.notice(
        fmt::format("load_exclude_algorithms: {} needs no '{}'", checkpoint.location, name));
  }
  if (missing.empty()) return;
  throw ConfigError("the weights of {} need surgery that this run lacks; add to algorithms: [{}]",
                    checkpoint.location, fmt::join(missing, ", "));
}

/// A saved tensor as the run holds it, whole or in rows, which may not be how it was read.
at::Tensor as_held(const std::string& name, const Checkpoint& saved, const SavedShards& shards,
                   ProcessGroup& group) {
  at::Tensor tensor = saved.tensors.at(name);
  const Shard* shard = shards.find(name, tensor);
  if (const auto read = saved.rows.find(name); read != saved.rows.end()) {
    const Share& rows = read->second;
    if (shard != nullptr && shard->rows.total == rows.total) return tensor;
    tensor = join_rows(group, saved.degree, rows, tensor);
  }
  const bool fits =
      shard != nullptr && shard->blocks * shard->rows.total == tensor.size(shard->dimension);
  return fits ? shard->cut(tensor) : tensor;
}

void restore_part(const std::string& prefix, Stateful& part, const Checkpoint& saved,
                  const SavedShards& shards, ProcessGroup& group) {
  NamedTensors own = tensors_under(prefix, saved.tensors);
  if (own.empty()) return;
  for (auto& [name, tensor] : own) tensor = as_held(prefix + name, saved, shards, group);
  own.merge(part.save_state());
  part.restore_state(own);
}

void note_changed_hparams(const CheckpointInfo& info, const State& state) {
  constexpr std::string_view unset = "null";
  std::map<std::string, std::array<std::string_view, 2>> values;
  const std::array sides{flatten_yaml(info.hparams, "the checkpoint's hparams"),
                         flatten_yaml(state.config, "the run's config")};
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const auto& [key, value] : sides[side]) {
      if (key.starts_with("load_") || key == "autoresume" || value == "[]") continue;
      values.try_emplace(key, std::array{unset, unset}).first->second[side] = value;
    }
  }
  std::vector<std::string> changes;
  for (const auto& [key, value] : values) {
    if (value[0] != value[1])
      changes.push_back(fmt::format("{} ({} to {})", key, value[0], value[1]));
  }
  if (!changes.empty()) state.notice("changed since the checkpoint: " + first_few(changes));
}

/// The keys that go with load_path cannot help here, so the error does not offer them.
void load_own_weights(const Checkpoint& checkpoint, Model& model) {
  const NamedTensors saved = tensors_under(model_prefix, checkpoint.tensors);
  const std::vector<LiveTable> tables = live_tables(model.network());
  NamedTensors live = model.save_state();
  live.merge(outline(tables));
  for (const LiveTable& table : tables) {
    if (!saved.contains(table.weight_name)) continue;
    const auto ids = saved.find(entity_ids_name(table.weight_name));
    table.check_vocabulary(ids == saved.end() ? at::Tensor() : ids->second, checkpoint.location,
                           ", or choose another save_folder");
  }
  const auto [theirs, ours] = std::ranges::mismatch(saved, live, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.sizes() == b.second.sizes();
  });
  if (theirs != saved.end() || ours != live.end()) {
    std::string place = (ours == live.end() ? theirs : ours)->first;
    if (saved.contains(place) && live.contains(place) &&
        saved.at(place).sizes() != live.at(place).sizes()) {
      place += fmt::format(" ({} there, {} here)", saved.at(place).sizes(), live.at(place).sizes());
    }
    throw ConfigError(
        "{} was saved by another model, which differs at {}; change the model back, or choose "
        "another save_folder",
        checkpoint.location, place);
  }
  StatePatterns none({});
  copy_weights(model, checkpoint, Matching::strict, none);
}

Matching matching_of(const LoadHparams& hparams, const State& state) {
  if (hparams.load_strict_model_weights) return Matching::strict;
  return state.train_data || state.model->is_pretrained() ? Matching::lenient
                                                          : Matching::whole_model;
}

/// For a checkpoint that has the state of some optimizer.
void note_missing_optimizers(const Checkpoint& checkpoint, const State& state) {
  const NamedTensors of_tables = tensors_under(table_learners_prefix, checkpoint.tensors);
  if (!state.learners.empty() &&
      tensors_under(learners_prefix, checkpoint.tensors).size() == of_tables.size()) {
    state.notice(fmt::format("{} has no optimizer but its tables', so the others start afresh",
                             checkpoint.location));
  }
  std::set<std::string> with_state;
  for (const auto& item : of_tables) with_state.insert(parameter_of(item.first));
  std::vector<std::string> without;
  for (const LiveTable& table : live_tables(state.model->network())) {
    const bool is_saved =
        checkpoint.tensors.contains(std::string(model_prefix) + table.weight_name);
    if (is_saved && !with_state.contains(table.weight_name))
      without.push_back(table.hparams().name);
  }
  if (without.empty()) return;
  state.notice(fmt::format("{} has no optimizer for these tables, so theirs start afresh: {}",
                           checkpoint.location, first_few(without)));
}

void note_what_is_missing(const Checkpoint& checkpoint, const LoadHparams& hparams,
                          const State& state) {
  if (!checkpoint.info || hparams.load_weights_only || !state.train_data) return;
  if (!checkpoint.tensors.contains("time/batch")) {
    state.notice(fmt::format("{} has no time, so the run starts at zero", checkpoint.location));
  } else if (tensors_under("learners/", checkpoint.tensors).empty()) {
    state.notice(fmt::format("{} has no optimizer, so it starts afresh", checkpoint.location));
  } else {
    note_missing_optimizers(checkpoint, state);
  }
}

/// A run that goes on has the same keys as when it began, so only a new one is told.
void note_unused_pretrained(const Checkpoint& checkpoint, const std::vector<LiveTable>& awaiting,
                            const State& state) {
  if (state.start != Start::fresh || !state.train_data) return;
  std::vector<std::string> names;
  for (const LiveTable& table : awaiting) {
    if (!table.awaits_pretrained()) names.push_back(table.weight_name);
  }
  if (names.empty()) return;
  state.notice(
      fmt::format("{} supplies {}; to use pretrained instead, list that in load_ignore_keys",
                  checkpoint.location, first_few(names)));
}

}  // namespace

Renames find_renames(const NamedTensors& before, const NamedTensors& after) {
  // A shared tensor has several names, and each old one gets a new one of its own.
  std::multimap<const c10::TensorImpl*, std::string> new_names;
  for (const auto& [name, tensor] : after) {
    if (!before.contains(name)) new_names.emplace(tensor.unsafeGetTensorImpl(), name);
  }
  Renames renames;
  for (const auto& [name, tensor] : before) {
    const auto [first, last] = new_names.equal_range(tensor.unsafeGetTensorImpl());
    if (first != last && !after.contains(name)) renames[name] = new_names.extract(first).mapped();
  }
  return renames;
}

void resume(const Checkpoint& checkpoint, const LoadHparams& hparams, const StatefulParts& parts,
            const Renames& renames, State& state, const std::function<void()>& shard) {
  // The keys that go with load_path are for the run's first start alone.
  const bool own = state.start == Start::autoresumed;
  StatePatterns ignored(own ? std::vector<std::string>() : hparams.load_ignore_keys);
  const Checkpoint saved = wanted_state(checkpoint, state.start, renames, ignored);
  check_surgery(checkpoint, own ? std::vector<std::string>() : hparams.load_exclude_algorithms,
                state);
  check_plugins(checkpoint.location, saved.tensors, parts, state);
  const TableState tables(state.model->network());
  if (state.train_data) tables.check_optimizers(checkpoint, saved.tensors);

  // Each rank reads other rows of the tables, and so may fail alone.
  on_every_rank(*state.process_group, [&] {
    if (own) {
      load_own_weights(checkpoint, *state.model);
    } else {
      const Matching matching = matching_of(hparams, state);
      std::vector<LiveTable> awaiting = live_tables(state.model->network());
      std::erase_if(awaiting, std::not_fn(&LiveTable::awaits_pretrained));
      for (const auto& text : copy_weights(*state.model, checkpoint, matching, ignored, renames)) {
        state.notice(text);
      }
      note_what_is_missing(checkpoint, hparams, state);
      note_unused_pretrained(checkpoint, awaiting, state);
    }
    if (state.train_data) tables.load_optimizers(checkpoint, saved.tensors);
  });
  shard();
  const SavedShards shards(state);
  for (const auto& [prefix, part] : parts) {
    restore_part(prefix, *part, saved, shards, *state.process_group);
  }

  if (checkpoint.info) ignored.pick("rng");
  for (const std::string& pattern : ignored.unused()) {
    state.notice(fmt::format("load_ignore_keys: '{}' matches no tensor", pattern));
  }
  if (state.start == Start::fresh || !checkpoint.info) return;
  state.timestamp = saved_time(checkpoint.tensors);
  if (!state.train_data) return;
  state.notice(
      fmt::format("resuming from {}, at batch {}", checkpoint.location, state.timestamp.batch));
  note_changed_hparams(*checkpoint.info, state);
  if (const int ranks = state.process_group->size(); ranks != checkpoint.info->ranks) {
    state.notice(fmt::format(
        "the number of ranks has changed from {} to {}: the batches stay the same, but random "
        "streams such as dropout's differ",
        checkpoint.info->ranks, ranks));
  }
}

}  // namespace composer::detail
