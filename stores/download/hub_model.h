#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace composer::detail {

/// The `owner/model` that a name from before the hub had owners stands for, or else the name.
std::string with_owner(std::string_view name);

/// Whether the environment forbids asking the hub.
bool is_hub_offline();

/// The main branch of a model on the hub, as the caches and the hub itself have it.
class HubModel {
 public:
  /// The name is like `owner/model`.
  explicit HubModel(std::string name);

  /// Those that exist: Hugging Face's under any of the model's names, and then ours.
  std::vector<std::filesystem::path> cached_folders() const;
  /// Where downloads go.
  const std::filesystem::path& folder() const { return folder_; }

  std::optional<std::filesystem::path> cached(std::string_view file) const;
  bool has_cached_files() const;
  /// Whether either cache has noted that the hub lacks the file.
  bool is_known_to_lack(std::string_view file) const;
  void note_lack_of(std::string_view file) const;

  /// Puts the file into `folder`, unless the hub has none. Processes take turns, so that only the
  /// first downloads it. Throws DataError if that fails.
  bool download(std::string_view file) const;
  /// After a failure.
  void remove_empty_folders() const;

 private:
  struct Revision {
    std::filesystem::path files;
    std::filesystem::path lacking;
  };

  std::string name_;
  std::filesystem::path folder_;
  std::vector<Revision> revisions_;
};

}  // namespace composer::detail
