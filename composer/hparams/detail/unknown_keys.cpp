#include <composer/hparams/detail/unknown_keys.h>

#include <map>
#include <optional>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/hparams/detail/flags.h>
#include <composer/hparams/detail/inherits.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

std::vector<std::string> paths_of(const std::vector<const Setting*>& settings,
                                  std::string_view prefix) {
  std::vector<std::string> paths;
  paths.reserve(settings.size());
  for (const Setting* setting : settings) {
    paths.push_back(fmt::format("{}{}", prefix, setting->path));
  }
  return paths;
}

/// What other trainers call a key of ours.
std::optional<std::string> our_name_for(const Setting& owner, std::string_view key) {
  static const std::map<std::string_view, std::string> ours{{"batch_size", "train_batch_size"},
                                                            {"epochs", "max_duration"},
                                                            {"max_epochs", "max_duration"},
                                                            {"num_epochs", "max_duration"},
                                                            {"max_steps", "max_duration"},
                                                            {"steps", "max_duration"},
                                                            {"dataset", "train_dataset"},
                                                            {"resume", "autoresume"},
                                                            {"learning_rate", "lr"}};
  const auto found = ours.find(key);
  if (found == ours.end() || settings_ending_with(owner, found->second).empty())
    return std::nullopt;
  return found->second;
}

std::string suggest_child(const Setting& owner, std::string_view key) {
  if (const auto name = our_name_for(owner, key)) return fmt::format("did you mean '{}'?", *name);
  if (owner.children.empty()) return fmt::format("{} has no keys, so remove it", owner.path);
  return suggest(key, owner.child_keys());
}

std::string explain_unselected(const Setting& owner, std::string_view key,
                               const Registry& registry) {
  const Type& type = without_optional(*owner.slot.type);
  try {
    plugin_type(registry, innermost(type).kind, key.substr(0, key.find('+')));
  } catch (const ConfigError& error) {
    if (owner.children.empty()) return error.what();
    return fmt::format("the name of a selected plugin ({}) must follow {}, not {}",
                       either(owner.child_keys()), owner.path, quote(key));
  }
  auto selection = type.shape == Shape::choice ? std::vector<std::string>() : owner.child_keys();
  selection.emplace_back(key);
  return fmt::format("{} is not selected; select it with --{} {}", quote(key), owner.path,
                     fmt::join(selection, " "));
}

/// For a flag that does not even start with a top-level key.
std::string explain_unknown_flag(const Setting& root, std::string_view key,
                                 const Registry& registry) {
  if (const auto name = our_name_for(root, key))
    return fmt::format("unknown flag; did you mean --{}?", *name);
  if (key == "config") return "unknown flag; the run's file follows -f";
  std::vector<std::string> owners;
  for (const std::string_view kind : registry.kinds()) {
    for (const PluginInfo& info : registry.plugins(kind)) {
      const AnyStruct defaults(*plugin_type(registry, kind, info.name).hparams);
      for (const FieldSpec& field : describe(defaults.slot()).fields) {
        if (path_ends_with(join_keys(info.name, field.key), key)) owners.emplace_back(info.name);
      }
    }
  }
  if (!owners.empty()) {
    return fmt::format("no selected plugin has this key; first select {}", either(owners));
  }
  std::vector<std::string> names = root.child_keys();
  for (const Setting* setting : descendants(root)) {
    if (setting->depth > 1) names.insert(names.end(), {setting->key, setting->path});
  }
  const auto name = nearest(key, names);
  return name ? fmt::format("unknown flag; did you mean --{}?", *name)
              : "unknown flag; --help lists the keys";
}

}  // namespace

std::vector<const Setting*> settings_ending_with(const Setting& root, std::string_view key) {
  std::vector<const Setting*> found = descendants(root);
  std::erase_if(found, [&](const Setting* setting) { return !path_ends_with(setting->path, key); });
  return found;
}

std::string explain_unknown_key(const Setting& root, const Binder::UnknownKey& unknown,
                                const Registry& registry) {
  const std::string& key = unknown.entry->key;
  if (key == inherits_key) return "works only in a file, outside lists; write the list as a map";
  if (key == "inherit") return "unknown key; did you mean 'inherits'?";
  if (const size_t colon = key.find(':'); colon != std::string::npos) {
    return fmt::format("unknown key; YAML needs a space after the colon, as in {}",
                       quote(key.substr(0, colon + 1) + ' ' + key.substr(colon + 1)));
  }
  std::vector<const Setting*> elsewhere = settings_ending_with(root, key);
  // `num-workers` matches `num_workers` in its right place, and is only misspelt.
  const std::string path = join_keys(unknown.owner->path, key);
  std::erase_if(elsewhere,
                [&](const Setting* other) { return path_after(other->path, path).has_value(); });
  if (elsewhere.empty() && !our_name_for(*unknown.owner, key) &&
      !nearest(key, unknown.owner->child_keys())) {
    for (const Setting& child : unknown.owner->children) {
      if (child.slot.type == nullptr || innermost(*child.slot.type).shape != Shape::choice)
        continue;
      const std::string_view kind = innermost(*child.slot.type).kind;
      if (registry.contains(kind, key))
        return fmt::format("is a {}; indent it below a key such as {}", kind, child.path);
    }
  }
  if (elsewhere.empty()) return "unknown key; " + suggest_child(*unknown.owner, key);
  return fmt::format("misplaced key; nest it as {}", either(paths_of(elsewhere, "")));
}

std::string explain_unused_flag(Setting& root, const Node& flag, const Registry& registry) {
  if (const auto found = settings_ending_with(root, flag.key); found.size() > 1) {
    return fmt::format("is ambiguous; write {}", either(paths_of(found, "--")));
  }
  Setting* owner = &root;
  std::string_view rest = flag.key;
  while (!rest.empty()) {
    const auto [child, below] = step_into(*owner, rest);
    if (child == nullptr) break;
    owner = child;
    rest = below;
  }
  if (owner == &root) return explain_unknown_flag(root, rest, registry);
  if (owner->state == Setting::State::unopened) {
    return fmt::format(
        "would change nothing, since no ${{{}}} refers to it; "
        "an alias is a copy, so override the key that holds the alias",
        flag.key);
  }
  const std::string_view key = rest.substr(0, rest.find('.'));
  if (owner->slot.type != nullptr && innermost(*owner->slot.type).shape == Shape::choice) {
    return explain_unselected(*owner, key, registry);
  }
  return fmt::format("unknown key {}; {}", quote(key), suggest_child(*owner, key));
}

std::string explain_unused_variable(const Setting& root, std::string_view variable) {
  std::vector<std::string> names;
  for (const Setting* setting : descendants(root)) {
    if (setting->field == nullptr) continue;
    names.push_back(variable_for(setting->path).substr(variable_prefix.size()));
  }
  const auto name = nearest(variable.substr(variable_prefix.size()), names);
  const std::string hint = name ? fmt::format("; did you mean {}{}?", variable_prefix, *name) : "";
  return "names no key of this configuration, and is ignored" + hint;
}

}  // namespace composer::detail
