#include <composer/stores/download/hub.h>

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/stores/download/fetch.h>
#include <composer/stores/download/hub_model.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view config_file = "config.json";
/// The better one first.
constexpr auto weights_files =
    std::to_array<std::string_view>({"model.safetensors", "pytorch_model.bin"});
constexpr int64_t max_text_bytes = int64_t{16} << 20;

bool is_name_part(std::string_view part) {
  return !part.empty() && part.front() != '.' && std::ranges::all_of(part, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  });
}

[[noreturn]] void refuse_offline(const std::string& name) {
  throw DataError(
      "{} is no folder and in no cache, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids "
      "downloading it; unset that",
      name);
}

/// The result of `download`, which leaves no empty folder behind if it throws.
template <class Download>
auto tidily(const HubModel& model, const Download& download) {
  try {
    return download();
  } catch (const DataError&) {
    model.remove_empty_folders();
    throw;
  }
}

}  // namespace

bool is_hub_name(std::string_view text) {
  for (const std::string_view ending : {".safetensors", ".pth", ".pt", ".bin", ".ckpt"}) {
    if (text.ends_with(ending)) return false;
  }
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_name_part(text.substr(0, slash)) &&
         is_name_part(text.substr(slash + 1));
}

fs::path hub_folder(const std::string& name) {
  const HubModel model(name);
  for (const fs::path& folder : model.cached_folders()) {
    if (weights_in(folder)) return folder;
  }
  if (is_hub_offline()) refuse_offline(name);
  return tidily(model, [&] {
    // The weights come last, since they mark the folder as complete.
    model.download(config_file);
    for (const std::string_view file : weights_files) {
      if (model.download(file)) return model.folder();
    }
    throw DataError("{} is no file or folder here, and the hub has no {} for it; check the name",
                    name, fmt::join(weights_files, " or "));
  });
}

std::optional<fs::path> find_model_file(const std::string& model, std::string_view file) {
  std::error_code ignored;
  const fs::path folder = expand_home(model);
  if (fs::is_directory(folder, ignored)) {
    return is_file(folder / file) ? std::optional(folder / file) : std::nullopt;
  }
  if (is_file(folder)) throw DataError("{} is a file; name the folder that holds the model", model);
  const std::string name = with_owner(model);
  if (!is_hub_name(name)) {
    throw DataError(
        "there is no folder '{}'; check the path, or name a model on the hub as owner/model",
        model);
  }
  const HubModel hub(name);
  if (auto path = hub.cached(file); path || hub.is_known_to_lack(file)) return path;
  if (is_hub_offline()) {
    if (!hub.has_cached_files()) refuse_offline(model);
    return std::nullopt;
  }
  return tidily(hub, [&]() -> std::optional<fs::path> {
    if (hub.download(file)) return hub.folder() / file;
    // A missing file and a missing model get the same answer.
    if (!hub.has_cached_files() && !hub.download(config_file) &&
        !hub.download("tokenizer_config.json")) {
      throw DataError("{} is no folder here, and no model on the hub; check the name", model);
    }
    hub.note_lack_of(file);
    return std::nullopt;
  });
}

std::optional<fs::path> weights_in(const fs::path& folder) {
  for (const std::string_view file : weights_files) {
    if (is_file(folder / file)) return folder / file;
  }
  return std::nullopt;
}

std::string architecture_in(const fs::path& folder) {
  if (!is_file(folder / config_file)) return {};
  const auto config =
      nlohmann::json::parse(read_file(folder / config_file, max_text_bytes), nullptr,
                            /*allow_exceptions=*/false);
  const auto found = config.find("architecture");
  return found != config.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace composer::detail
