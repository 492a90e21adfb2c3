#include <composer/stores/download/hub_model.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/stores/download/fetch.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_line_bytes = 4096;
constexpr std::chrono::seconds max_patience = std::chrono::hours(1);
constexpr std::string_view main_branch = "/resolve/main/";
/// A folder of empty files, named as the model's would be.
constexpr std::string_view lacking_folder = ".no_exist";

/// The owners of the models that once had none, by the start of their names.
constexpr auto owners = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bert-base-", "google-bert"},
    {"bert-large-", "google-bert"},
    {"distilbert-base-", "distilbert"},
    {"distilgpt2", "distilbert"},
    {"distilroberta-base", "distilbert"},
    {"gpt2", "openai-community"},
    {"roberta-base", "FacebookAI"},
    {"roberta-large", "FacebookAI"},
    {"t5-", "google-t5"},
    {"xlm-roberta-", "FacebookAI"},
});

bool is_on(const char* name) {
  const std::string value = to_lower(variable(name).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string line_in(const fs::path& file) {
  const std::string text = is_file(file) ? read_file(file, max_line_bytes) : "";
  return std::string(trim(std::string_view(text).substr(text.starts_with("\uFEFF") ? 3 : 0)));
}

fs::path hugging_face_home() {
  return folder_from("HF_HOME", cache_folder().parent_path() / "huggingface");
}

std::string endpoint() { return variable("HF_ENDPOINT").value_or("https://huggingface.co"); }

/// A second line would go to the server as a header of its own.
std::string checked_token(std::string token, std::string_view source) {
  if (std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) return token;
  throw DataError("{} holds more than one word of ASCII; put only the hub's token there", source);
}

std::string hub_token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = variable(name)) return checked_token(*token, name);
  }
  const fs::path file = folder_from("HF_TOKEN_PATH", hugging_face_home() / "token");
  return checked_token(line_in(file), file.string());
}

FetchOptions fetch_options() {
  FetchOptions options{.bearer_token = hub_token()};
  if (const auto text = variable("HF_HUB_DOWNLOAD_TIMEOUT")) {
    const double seconds = parse_number(*text).value_or(0);
    if (seconds <= 0) {
      throw DataError("HF_HUB_DOWNLOAD_TIMEOUT is '{}'; set it to a positive number of seconds",
                      *text);
    }
    options.patience = std::chrono::seconds(
        static_cast<int>(std::clamp<double>(seconds, 1, max_patience.count())));
  }
  return options;
}

/// Those of killed processes. A fresh one may be another machine's, which a lock need not stop.
void remove_old_drafts(const fs::path& folder) {
  std::error_code error;
  const auto deadline = fs::file_time_type::clock::now() - max_patience;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() != draft_suffix) continue;
    if (entry.last_write_time(error) < deadline && !error) fs::remove(entry, error);
  }
}

void require_room(const fs::path& file, int64_t bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(file.parent_path(), error);
  if (error || std::cmp_less_equal(bytes, space.available)) return;
  throw DataError("there is no room for the {} of {}; free some, or set XDG_CACHE_HOME",
                  ByteSize{bytes}.to_string(), file.string());
}

}  // namespace

std::string with_owner(std::string_view name) {
  for (const auto& [start, owner] : owners) {
    if (name.starts_with(start) && name.find('/') == std::string_view::npos) {
      return fmt::format("{}/{}", owner, name);
    }
  }
  return std::string(name);
}

bool is_hub_offline() { return is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"); }

HubModel::HubModel(std::string name)
    : name_(std::move(name)), folder_(cache_folder() / "hub" / name_) {
  const size_t slash = name_.find('/');
  const std::string bare = name_.substr(slash + 1);
  std::vector<std::string> spellings{name_.substr(0, slash) + "--" + bare};
  if (with_owner(bare) == name_) spellings.push_back(bare);
  const fs::path cache = folder_from(
      "HF_HUB_CACHE", folder_from("HUGGINGFACE_HUB_CACHE", hugging_face_home() / "hub"));
  for (const std::string& spelling : spellings) {
    const fs::path model = cache / ("models--" + spelling);
    if (const std::string commit = line_in(model / "refs/main"); !commit.empty()) {
      revisions_.push_back({model / "snapshots" / commit, model / lacking_folder / commit});
    }
  }
  // What a mistyped or partial mirror lacks says nothing of the hub.
  const std::string server = fmt::format("{:x}", std::hash<std::string>()(endpoint()));
  revisions_.push_back({folder_, folder_ / lacking_folder / server});
}

std::vector<fs::path> HubModel::cached_folders() const {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const Revision& revision : revisions_) {
    if (fs::is_directory(revision.files, ignored)) folders.push_back(revision.files);
  }
  return folders;
}

std::optional<fs::path> HubModel::cached(std::string_view file) const {
  for (const Revision& revision : revisions_) {
    if (is_file(revision.files / file)) return revision.files / file;
  }
  return std::nullopt;
}

bool HubModel::has_cached_files() const {
  std::error_code ignored;
  for (const fs::path& folder : cached_folders()) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (is_file(entry) && entry.path().extension() != draft_suffix) return true;
    }
  }
  return false;
}

bool HubModel::is_known_to_lack(std::string_view file) const {
  return std::ranges::any_of(
      revisions_, [&](const Revision& revision) { return is_file(revision.lacking / file); });
}

void HubModel::note_lack_of(std::string_view file) const {
  write_file(revisions_.back().lacking / file, "");
}

bool HubModel::download(std::string_view file) const {
  const fs::path path = folder_ / file;
  create_folder(folder_);
  // Where folders cannot be locked each process downloads its own copy, which does no harm.
  const Descriptor turn(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  ::flock(turn.get(), LOCK_EX);
  if (is_file(path)) return true;
  remove_old_drafts(folder_);

  const auto output = store_for(path)->create(path);
  bool has_begun = false;
  const auto receive = [&](std::string_view piece, int64_t total) {
    if (!std::exchange(has_begun, true)) require_room(path, total);
    output->write(piece);
  };
  const DownloadResult result =
      fetch_pieces(join_location(endpoint(), fmt::format("{}{}{}", name_, main_branch, file)),
                   receive, fetch_options());
  // The hub sends a client on to its storage only for a file that exists and may be read.
  const bool is_hubs_answer = result.url.find(main_branch) != std::string::npos;
  if (is_hubs_answer && result.status == 404) return false;
  // The hub also answers so for a model that does not exist.
  if (is_hubs_answer && (result.status == 401 || result.status == 403)) {
    throw DataError(
        "{} is no file or folder here, and the hub refuses it with status {}; check the name, or "
        "for a private model HF_TOKEN",
        name_, result.status);
  }
  if (!result.failure.empty()) {
    throw DataError("{}{}", result.failure,
                    has_cached_files() ? "; to use only what is cached, set HF_HUB_OFFLINE=1" : "");
  }
  output->finish();
  return true;
}

void HubModel::remove_empty_folders() const {
  const fs::path above = cache_folder().parent_path();
  for (fs::path folder = folder_; folder != above && ::rmdir(folder.c_str()) == 0;) {
    folder = folder.parent_path();
  }
}

}  // namespace composer::detail
