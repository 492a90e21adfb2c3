#include <composer/checkpoint/detail/copy_weights.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/live_tables.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/table_names.h>

namespace composer::detail {
namespace {

using Names = std::vector<std::string>;

/// What a wrapper has put before every name, or nothing. Composer's classifier and
/// DistributedDataParallel each add the first, and Composer's HuggingFaceModel the second.
std::string_view wrapper_prefix(const NamedTensors& tensors) {
  for (const std::string_view prefix : {"module.", "model."}) {
    if (!tensors.empty() && tensors_under(prefix, tensors).size() == tensors.size()) return prefix;
  }
  return {};
}

Names names_only_in(const NamedTensors& tensors, const NamedTensors& others) {
  Names names;
  for (const auto& [name, tensor] : tensors) {
    if (!others.contains(name)) names.push_back(name);
  }
  return names;
}

/// Drops the wrappers' prefixes until a name fits the model, and returns what was dropped.
std::string unwrap(NamedTensors& saved, const NamedTensors& live) {
  std::string dropped;
  while (names_only_in(saved, live).size() == saved.size()) {
    const std::string_view prefix = wrapper_prefix(saved);
    if (prefix.empty()) break;
    saved = tensors_under(prefix, saved);
    dropped += prefix;
  }
  return dropped;
}

/// Lets weights that were saved without surgery find the places that it has moved them to.
/// One that is ignored under its old name is removed from both sides.
void follow_renames(const Renames& renames, StatePatterns& ignored, NamedTensors& saved,
                    NamedTensors& live) {
  for (const auto& [before, after] : renames) {
    if (!saved.contains(before) || live.contains(before) || saved.contains(after)) continue;
    auto entry = saved.extract(before);
    entry.key() = after;
    if (ignored.pick(fmt::format("{}{}", model_prefix, before))) {
      live.erase(after);
    } else {
      saved.insert(std::move(entry));
    }
  }
}

/// A pattern may include the wrappers' prefix.
bool is_ignored(StatePatterns& ignored, const std::string& prefix, const std::string& name) {
  return ignored.pick(fmt::format("{}{}", model_prefix, name)) ||
         ignored.pick(fmt::format("{}{}{}", model_prefix, prefix, name));
}

/// Removes the ignored names from both sides, and with a table its entity ids.
void drop_ignored(StatePatterns& ignored, const std::string& prefix, NamedTensors& saved,
                  NamedTensors& live) {
  Names dropped;
  for (const NamedTensors* side : {&saved, &live}) {
    for (const auto& [name, tensor] : *side) {
      if (!is_ignored(ignored, prefix, name)) continue;
      dropped.push_back(name);
      if (table_of(name)) dropped.push_back(entity_ids_name(name));
    }
  }
  for (const std::string& name : dropped) {
    saved.erase(name);
    live.erase(name);
  }
}

/// Takes a table that is to be loaded. Entity ids are only compared, so they leave both sides.
void check_table(const LiveTable& table, const Checkpoint& checkpoint, bool ignores_ids,
                 NamedTensors& saved, NamedTensors& live) {
  if (const at::Tensor& weight = saved.at(table.weight_name); !weight.is_floating_point()) {
    throw DataError("'{}' in {} holds {}; save the table as floats", table.weight_name,
                    checkpoint.location, c10::toString(weight.scalar_type()));
  }
  const std::string name = entity_ids_name(table.weight_name);
  live.erase(name);
  const auto ids = saved.extract(name);
  // Other programs save no entity ids, so the rows of a bare file may belong to any vocabulary.
  if (ignores_ids || (!ids && !checkpoint.info)) return;
  table.check_vocabulary(ids ? values_of(checkpoint, ids.mapped()) : at::Tensor(),
                         checkpoint.location,
                         fmt::format(", or list {} in load_ignore_keys", name));
}

void check_shapes(const std::string& path, const NamedTensors& saved, const NamedTensors& live) {
  Names misfits;
  for (const auto& [name, tensor] : saved) {
    const auto target = live.find(name);
    if (target == live.end() || target->second.sizes() == tensor.sizes()) continue;
    misfits.push_back(fmt::format("{} ({} in the file, {} in the model)", name, tensor.sizes(),
                                  target->second.sizes()));
  }
  if (misfits.empty()) return;
  throw DataError("{} has tensors of other shapes: {}; list them in load_ignore_keys to skip them",
                  path, first_few(misfits));
}

/// A sentence for each side that has names of its own. Throws if they have none in common.
Names compare_names(const std::string& path, const NamedTensors& saved, const NamedTensors& live) {
  if (live.empty()) throw DataError("load_ignore_keys leaves nothing of {} to load", path);
  const Names missing = names_only_in(live, saved);
  const Names unexpected = names_only_in(saved, live);
  if (unexpected.size() == saved.size()) {
    throw DataError(
        "no tensor of {} would be loaded: it has [{}], and the model has [{}]; check load_path, "
        "load_ignore_keys and the model",
        path, first_few(unexpected), first_few(missing));
  }
  Names differences;
  if (!missing.empty()) differences.push_back(fmt::format("{} lacks {}", path, first_few(missing)));
  if (!unexpected.empty()) {
    differences.push_back(
        fmt::format("the model has no place for {} of {}", first_few(unexpected), path));
  }
  return differences;
}

void check_whole(const std::string& path, Model& model, const NamedTensors& saved,
                 NamedTensors live) {
  for (const LiveTable& table : live_tables(model.network())) {
    if (!table.awaits_pretrained()) continue;
    live.erase(table.weight_name);
    live.erase(entity_ids_name(table.weight_name));
  }
  const auto buffers = model.network().named_buffers();
  const auto is_harmless = [&](const std::string& name) {
    const auto is_loaded_twin = [&](const auto& other) {
      return saved.contains(other.first) && other.second.is_alias_of(live.at(name));
    };
    // A buffer may be a constant, such as BlurPool's filter. A tied weight needs only one name.
    return buffers.contains(name) || std::ranges::any_of(live, is_loaded_twin);
  };
  Names missing = names_only_in(live, saved);
  std::erase_if(missing, is_harmless);
  if (missing.empty()) return;
  throw DataError(
      "{} lacks {}, and nothing trains them; give the model as it was trained, or list them in "
      "load_ignore_keys",
      path, first_few(missing));
}

}  // namespace

std::vector<std::string> copy_weights(Model& model, const Checkpoint& checkpoint, Matching matching,
                                      StatePatterns& ignored, const Renames& renames) {
  NamedTensors state = model.save_state();
  std::vector<LiveTable> tables = live_tables(model.network());
  NamedTensors wanted = state;
  wanted.merge(outline(tables));
  NamedTensors saved = tensors_under(model_prefix, checkpoint.tensors);
  const std::string prefix = unwrap(saved, wanted);
  follow_renames(renames, ignored, saved, wanted);
  drop_ignored(ignored, prefix, saved, wanted);
  std::erase_if(tables, [&](const LiveTable& table) { return !saved.contains(table.weight_name); });
  for (const LiveTable& table : tables) {
    const bool ignores_ids = is_ignored(ignored, prefix, entity_ids_name(table.weight_name));
    check_table(table, checkpoint, ignores_ids, saved, wanted);
  }

  Names differences = compare_names(checkpoint.location, saved, wanted);
  if (matching == Matching::strict && !differences.empty()) {
    throw DataError("{}; list them in load_ignore_keys, or turn load_strict_model_weights off",
                    fmt::join(differences, ", and "));
  }
  check_shapes(checkpoint.location, saved, wanted);
  if (matching == Matching::whole_model) check_whole(checkpoint.location, model, saved, wanted);

  for (auto& [name, tensor] : state) {
    const auto found = saved.find(name);
    if (found != saved.end()) tensor = values_of(checkpoint, found->second);
  }
  for (const LiveTable& table : tables) table.load(checkpoint, saved.at(table.weight_name));
  model.restore_state(state);
  return differences;
}

}  // namespace composer::detail
