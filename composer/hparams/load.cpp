#include <composer/hparams/load.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include <unistd.h>

#include <composer/hparams/detail/binder.h>
#include <composer/hparams/detail/flags.h>
#include <composer/hparams/detail/inherits.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/translation.h>
#include <composer/hparams/detail/unknown_keys.h>
#include <composer/hparams/detail/validation.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer {
namespace detail {
namespace {

class Loader {
 public:
  Loader(const Registry& registry, const Sources& sources)
      : registry_(&registry),
        sources_(&sources),
        flags_(read_flags(sources.arguments, diagnostics_)),
        document_(read_document(sources, diagnostics_)) {}

  /// Mistakes are left for `load`, since the preview may add the plugins that mend them.
  void show(Slot hparams, const Preview& preview) const {
    const AnyStruct copy(*hparams.type, hparams.address);
    Diagnostics discarded = diagnostics_;
    Binder(*registry_, *sources_, discarded).bind(copy.slot(), document_, flags_);
    preview(copy.slot());
  }

  std::vector<std::string> load(Slot hparams, Completeness completeness) {
    while (expand_short_flags(hparams)) {
    }
    Binder binder(*registry_, *sources_, diagnostics_);
    Setting& root = binder.bind(hparams, document_, flags_);
    report_unused(binder, root);

    history_ = {.failed = diagnostics_.failed_keys(),
                .partial = completeness == Completeness::partial};
    review(root, "");
    for (const Slot mixin : describe(hparams).mixins) {
      if (*mixin.type->id == typeid(Translation)) translate(hparams, value_in<Translation>(mixin));
    }
    report(find_problems(hparams, history_));
    return diagnostics_.finish();
  }

 private:
  void report(const std::vector<Problem>& problems) {
    for (const auto& [key, message] : problems) {
      const std::string written = as_written(key);
      diagnostics_.error(origin_of(written), written, message);
      history_.failed.insert(key);
    }
  }

  std::string as_written(const std::string& key) const {
    for (const auto& [ours, theirs] : written_as_) {
      if (path_after(key, ours)) return theirs;
    }
    return key;
  }

  void translate(Slot hparams, const Translation& translation) {
    const Slot foreign = translation.foreign(hparams.address);
    report(find_problems(foreign, history_));
    const Description keys = describe(foreign);
    const auto is_foreign = [&](const std::string& key) {
      return keys.find(key.substr(0, key.find('.'))) != nullptr;
    };
    if (std::ranges::any_of(history_.failed, is_foreign)) {
      // The rest may lack what those keys were to give it.
      history_.partial = true;
      return;
    }
    Translation::Result result = translation.apply(hparams.address, [&](std::string_view key) {
      return origins_.contains(std::string(key)) && !history_.unset.contains(std::string(key));
    });
    report(result.problems);
    written_as_ = std::move(result.written_as);
  }

  /// Finds the full paths of flags like `--lr`, by loading into a copy. Flags that may select a
  /// plugin go first, since they change which paths exist. Returns whether to look again.
  bool expand_short_flags(Slot hparams) {
    if (flags_.empty()) return false;
    const AnyStruct copy(*hparams.type, hparams.address);
    Diagnostics discarded = diagnostics_;
    Binder binder(*registry_, *sources_, discarded);
    const Setting& root = binder.bind(copy.slot(), document_, flags_);

    std::vector<std::pair<Node*, const Setting*>> found;
    for (Node& flag : flags_) {
      if (binder.has_used(flag)) continue;
      const auto targets = settings_ending_with(root, flag.key);
      if (targets.size() == 1 && targets[0]->path.size() > flag.key.size()) {
        found.emplace_back(&flag, targets[0]);
      }
    }
    const auto is_plain = [](const auto& match) {
      const Type* type = match.second->slot.type;
      return type == nullptr || is_scalar(innermost(*type));
    };
    const bool is_last_round = std::ranges::all_of(found, is_plain);
    if (!is_last_round) std::erase_if(found, is_plain);
    for (const auto& [flag, target] : found) flag->key = target->path;
    return !is_last_round;
  }

  void report_unused(const Binder& binder, Setting& root) {
    for (const Binder::UnknownKey& unknown : binder.unknown_keys()) {
      diagnostics_.error(unknown.entry->origin, join_keys(unknown.owner->path, unknown.entry->key),
                         explain_unknown_key(root, unknown, *registry_));
    }
    for (const Node& flag : flags_) {
      if (binder.has_used(flag)) continue;
      diagnostics_.error(flag.origin, "", explain_unused_flag(root, flag, *registry_));
    }
    for (const auto& [name, value] : sources_->environment) {
      if (!name.starts_with(variable_prefix) || binder.has_read(name)) continue;
      diagnostics_.notice({.source = Origin::Source::variable, .name = name}, "",
                          explain_unused_variable(root, name));
    }
  }

  /// Notes what validation needs to know of each setting. `path` is what validation calls it,
  /// which differs from the setting's own if a flag has changed a label.
  void review(const Setting& setting, const std::string& path) {
    if (setting.slot.type == nullptr) return;
    origins_[path] = setting.origin;
    if (!setting.is_given) history_.unset.insert(path);
    if (setting.has_failed()) history_.failed.insert(path);
    if (!setting.default_text.empty() && setting.default_text != flow_text(to_node(setting.slot))) {
      diagnostics_.notice(setting.origin, path, "has no effect: " + *setting.field->no_effect);
    }
    if (setting.children.empty()) return;
    const auto keys = is_sequence(*setting.value().type)
                          ? item_keys(setting.value(), *setting.field)
                          : setting.child_keys();
    for (size_t i = 0; i < keys.size(); ++i) review(setting.children[i], join_keys(path, keys[i]));
  }

  /// That of the key, or else of its nearest ancestor.
  const Origin& origin_of(std::string path) const {
    while (!origins_.contains(path)) {
      const size_t dot = path.rfind('.');
      path.resize(dot == std::string::npos ? 0 : dot);
    }
    return origins_.at(path);
  }

  const Registry* registry_;
  const Sources* sources_;
  Diagnostics diagnostics_;
  std::vector<Node> flags_;
  Node document_;
  History history_;
  std::map<std::string, Origin> origins_;
  std::map<std::string, std::string> written_as_;
};

}  // namespace

std::vector<std::string> load_into(Slot hparams, const Registry& registry, const Sources& sources,
                                   Completeness completeness, const Preview& preview) {
  if (hparams.type->shape != Shape::structure) {
    throw Error("only a struct with describe() can be loaded; put the value in one");
  }
  // The sources are read once, since a file may be a pipe.
  Loader loader(registry, sources);
  if (preview) loader.show(hparams, preview);
  return loader.load(hparams, completeness);
}

}  // namespace detail

std::map<std::string, std::string> process_environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = ::environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

}  // namespace composer
