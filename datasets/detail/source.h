#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/datasets/file_mixins.h>

namespace composer::detail {

/// Where a dataset is published, and where its files are usually kept.
struct Source {
  std::string_view name;
  /// Where a system package installs it, if one does.
  std::filesystem::path system_folder;
  /// Folders within `datadir` that other tools put the files in.
  std::vector<std::string_view> subfolders;
  std::string_view url;
  /// By file name.
  std::map<std::string_view, std::string_view> md5_of;
};

/// Finds a dataset's files on this machine, or downloads them.
class Locator {
 public:
  Locator(Source source, DataFiles options);

  /// The folders to look in, in order.
  const std::vector<std::filesystem::path>& folders() const { return folders_; }
  /// `datadir`, or the dataset's folder in the cache.
  const std::filesystem::path& download_folder() const { return download_folder_; }

  /// Downloads all of these files or none. The DataError for a failure, or for `download: false`,
  /// says that `wanted` was not found, and where.
  void download(std::span<const std::string> names, std::string_view wanted) const;

 private:
  void fetch(std::span<const std::string> names) const;

  Source source_;
  DataFiles options_;
  std::filesystem::path download_folder_;
  std::vector<std::filesystem::path> folders_;
};

/// The file of this name in `folder`, with or without `.gz`.
std::optional<std::filesystem::path> find_file(const std::filesystem::path& folder,
                                               std::string_view name);

}  // namespace composer::detail
