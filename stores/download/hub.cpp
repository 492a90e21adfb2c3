#include <composer/stores/download/hub.h>

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/store.h>
#include <composer/base/text.h>
#include <composer/stores/download/fetch.h>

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

/// Where Hugging Face's Python library keeps the model's main branch, if it has it.
std::optional<fs::path> snapshot_of(std::string name) {
  const fs::path home = folder_from("HF_HOME", cache_folder().parent_path() / "huggingface");
  const fs::path model = folder_from("HF_HUB_CACHE", home / "hub") /
                         ("models--" + name.replace(name.find('/'), 1, "--"));
  if (!is_file(model / "refs/main")) return std::nullopt;
  return model / "snapshots" / trim(read_file(model / "refs/main", max_text_bytes));
}

bool is_offline() {
  const std::string value = to_lower(variable("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// False if the hub has no such file.
bool download(const std::string& name, std::string_view file, const fs::path& folder) {
  FetchOptions options{.bearer_token = variable("HF_TOKEN").value_or("")};
  if (const auto seconds = parse_number(variable("HF_HUB_DOWNLOAD_TIMEOUT").value_or(""))) {
    options.patience = std::chrono::seconds(static_cast<int>(std::clamp(*seconds, 1.0, 3600.0)));
  }
  const std::string hub = variable("HF_ENDPOINT").value_or("https://huggingface.co");
  const Fetched fetched =
      fetch(join_location(hub, fmt::format("{}/resolve/main/{}", name, file)), options);
  if (fetched.status == 404) return false;
  // The hub also answers so for a model that does not exist.
  if (fetched.status == 401 || fetched.status == 403) {
    throw DataError(
        "{} is no file or folder here, and the hub refuses it with status {}; check the name, or "
        "for a private model HF_TOKEN",
        name, fetched.status);
  }
  if (!fetched.failure.empty()) throw DataError("{}", fetched.failure);
  write_file(folder / file, fetched.bytes);
  return true;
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
  if (const auto snapshot = snapshot_of(name); snapshot && weights_in(*snapshot)) return *snapshot;
  fs::path folder = cache_folder() / "hub" / name;
  if (weights_in(folder)) return folder;
  if (is_offline()) {
    throw DataError("{} is in no cache, and HF_HUB_OFFLINE forbids downloading it; unset that",
                    name);
  }
  // The weights come last, since they mark the folder as complete.
  download(name, config_file, folder);
  for (const std::string_view file : weights_files) {
    if (download(name, file, folder)) return folder;
  }
  throw DataError("{} is no file or folder here, and the hub has no {} for it; check the name",
                  name, fmt::join(weights_files, " or "));
}

std::optional<fs::path> model_file(const std::string& model, std::string_view file) {
  if (const fs::path folder = expand_home(model); fs::is_directory(folder)) {
    return is_file(folder / file) ? std::optional(folder / file) : std::nullopt;
  }
  if (!is_hub_name(model)) throw DataError("{} is no folder, and no name like owner/model", model);
  if (const auto snapshot = snapshot_of(model); snapshot && is_file(*snapshot / file)) {
    return *snapshot / file;
  }
  const fs::path folder = cache_folder() / "hub" / model;
  const bool has_it = is_file(folder / file) || (!is_offline() && download(model, file, folder));
  return has_it ? std::optional(folder / file) : std::nullopt;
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
