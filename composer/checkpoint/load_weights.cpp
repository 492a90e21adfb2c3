#include <composer/checkpoint/load_weights.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/text.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/hparams/schema.h>

namespace composer {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Composer's classifier and DistributedDataParallel each put this before every name.
constexpr std::string_view wrapper_prefix = "module.";

/// torch.save writes a zip archive or, in its old format, a pickle that opens with a fixed number.
bool is_torch_save(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::array<char, 4> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const std::string_view magic(start.data(), start.size());
  return magic == "PK\x03\x04" || magic == "\x80\x02\x8a\x0a";
}

NamedTensors read_weights(const std::string& load_path) {
  const fs::path path = expand_home(load_path);
  std::error_code ignored;
  if (load_path.find("://") != std::string::npos) {
    throw ConfigError("load_path '{}' is a URL; download the file, and give its path", load_path);
  }
  if (fs::is_directory(path, ignored)) {
    throw ConfigError("load_path '{}' is a folder; name a .safetensors file in it", load_path);
  }
  if (is_torch_save(path)) {
    throw DataError(
        "{} looks like the work of torch.save, which only Python can read; convert it with "
        "safetensors.torch.save_file(state_dict, 'model.safetensors')",
        path.string());
  }
  return read_safetensors(path);
}

bool all_wrapped(const NamedTensors& tensors) {
  return !tensors.empty() && std::ranges::all_of(tensors, [](const auto& item) {
    return item.first.starts_with(wrapper_prefix);
  });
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
  while (all_wrapped(saved) && names_only_in(saved, live).size() == saved.size()) {
    NamedTensors inner;
    for (const auto& [name, tensor] : saved) inner[name.substr(wrapper_prefix.size())] = tensor;
    saved = std::move(inner);
    dropped += wrapper_prefix;
  }
  return dropped;
}

/// Removes the ignored names from both sides. Returns a notice for each pattern that matches none.
Names drop_ignored(const Names& patterns, const std::string& prefix, NamedTensors& saved,
                   NamedTensors& live) {
  NamedTensors all = saved;
  all.insert(live.begin(), live.end());
  Names notices;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) {
      return matches_glob(pattern, name) || matches_glob(pattern, "state/model/" + name);
    };
    const auto ignored = [&](const auto& item) {
      return matches(item.first) || matches(prefix + item.first);
    };
    if (std::ranges::none_of(all, ignored)) {
      notices.push_back(fmt::format("load_ignore_keys: '{}' matches no tensor", pattern));
    }
    std::erase_if(saved, ignored);
    std::erase_if(live, ignored);
  }
  return notices;
}

std::string first_few(std::span<const std::string> items) {
  constexpr size_t shown = 5;
  if (items.size() <= shown) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.first(shown), ", "), items.size() - shown);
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

}  // namespace

void LoadHparams::describe(Schema& s) {
  s.field("load_path", load_path, "A safetensors file with the weights to start from");
  s.field("load_weights_only", load_weights_only,
          "Load only the model's weights, which is all that a safetensors file holds");
  s.field("load_strict_model_weights", load_strict_model_weights,
          "Fail if the file and the model do not have the same names");
  s.field("load_ignore_keys", load_ignore_keys,
          "Patterns of names to leave as they are, such as fc.* or state/model/fc.*");
  s.field("load_progress_bar", load_progress_bar, "Show the progress of a download")
      .no_effect("load_path is never downloaded");
}

std::vector<std::string> load_weights(Model& model, const LoadHparams& hparams) {
  if (!hparams.load_path) return {};
  const std::string& path = *hparams.load_path;
  NamedTensors state = model.save_state();
  NamedTensors wanted = state;
  NamedTensors saved = read_weights(path);
  const std::string prefix = unwrap(saved, wanted);

  Names notices = drop_ignored(hparams.load_ignore_keys, prefix, saved, wanted);
  const Names differences = compare_names(path, saved, wanted);
  if (hparams.load_strict_model_weights && !differences.empty()) {
    throw DataError("{}; list them in load_ignore_keys, or turn load_strict_model_weights off",
                    fmt::join(differences, ", and "));
  }
  check_shapes(path, saved, wanted);
  notices.insert(notices.end(), differences.begin(), differences.end());

  for (auto& [name, tensor] : state) {
    if (const auto found = saved.find(name); found != saved.end()) tensor = found->second;
  }
  model.restore_state(state);
  return notices;
}

}  // namespace composer
