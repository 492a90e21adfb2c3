#include <composer/trainer/detail/resume.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/hparams/flatten.h>

namespace composer::detail {
namespace {

/// `learners/sgd/0/fc.bias/steps` gives `fc.bias`.
std::string parameter_of(std::string_view name) {
  name = name.substr(0, name.rfind('/'));
  return std::string(name.substr(name.rfind('/') + 1));
}

/// All that is to be restored beside the model.
NamedTensors wanted_state(const Checkpoint& checkpoint, Start start, StatePatterns& ignored) {
  NamedTensors wanted;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(model_prefix) || ignored.pick(name)) continue;
    const bool of_learner = name.starts_with("learners/");
    // Moments belong to their weights.
    if (of_learner && ignored.pick(std::string(model_prefix) + parameter_of(name))) continue;
    // The rest refers to times, which mean nothing once the clock is set back.
    if (start == Start::fresh && !of_learner && !name.starts_with("algorithms/")) continue;
    wanted[name] = tensor;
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

void check_plugins(const std::string& location, const NamedTensors& saved,
                   const StatefulParts& parts, const State& state) {
  const auto optimizers = absent("learners/", saved, parts);
  if (!state.learners.empty() && !optimizers.empty()) {
    throw ConfigError(
        "{} was trained with {}; use that optimizer, or give the checkpoint as load_path with "
        "state/optimizers in load_ignore_keys",
        location, *optimizers.begin());
  }
  for (const std::string& name : absent("algorithms/", saved, parts)) {
    state.notice(fmt::format("{} holds the state of {}, which this run lacks", location, name));
  }
}

void restore_part(const std::string& prefix, Stateful& part, const NamedTensors& saved) {
  NamedTensors own = tensors_under(prefix, saved);
  if (own.empty()) return;
  own.merge(part.save_state());
  part.restore_state(own);
}

void note_changed_hparams(const CheckpointInfo& info, const State& state) {
  const FlatHparams before = flatten_yaml(info.hparams, "the checkpoint's hparams");
  std::vector<std::string> changes;
  for (const auto& [key, value] : flatten_yaml(state.config, "the run's config")) {
    const auto old = std::ranges::find(before, key, &FlatHparams::value_type::first);
    const bool says_where = key.starts_with("load_") || key == "autoresume" || key == "run_name";
    if (old == before.end() || old->second == value || says_where) continue;
    changes.push_back(fmt::format("{} ({} to {})", key, old->second, value));
  }
  if (!changes.empty()) state.notice("changed since the checkpoint: " + first_few(changes));
}

}  // namespace

void resume(const Checkpoint& checkpoint, const LoadHparams& hparams, const StatefulParts& parts,
            State& state) {
  // The keys that go with load_path are for the run's first start alone.
  const bool own = state.start == Start::autoresumed;
  StatePatterns ignored(own ? std::vector<std::string>() : hparams.load_ignore_keys);
  const NamedTensors saved = wanted_state(checkpoint, state.start, ignored);
  check_plugins(checkpoint.location, saved, parts, state);

  const auto notices =
      load_weights(*state.model, checkpoint, !own && hparams.load_strict_model_weights, ignored);
  if (own && !notices.empty()) {
    throw ConfigError("{}; resume with the model that it saved, or choose another run_name",
                      notices.front());
  }
  for (const std::string& text : notices) state.notice(text);
  for (const auto& [prefix, part] : parts) restore_part(prefix, *part, saved);

  if (checkpoint.info) ignored.pick("rng");
  for (const std::string& pattern : ignored.unused()) {
    state.notice(fmt::format("load_ignore_keys: '{}' matches no tensor", pattern));
  }
  if (state.start == Start::fresh || !checkpoint.info) return;
  state.timestamp = saved_time(checkpoint.tensors);
  if (state.learners.empty()) return;
  state.notice(
      fmt::format("resuming from {}, at batch {}", checkpoint.location, state.timestamp.batch));
  note_changed_hparams(*checkpoint.info, state);
}

}  // namespace composer::detail
