// Lists image files in the order of torchvision's ImageFolder. Throws DataError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// A file costs its name and 9 bytes.
struct COMPOSER_API ImageIndex {
  struct Folder {
    std::string path;
    int64_t label = 0;
    /// Each ends in a zero byte.
    std::string names;
  };
  struct File {
    uint32_t folder;
    /// Where its name starts.
    uint32_t name;
  };

  std::vector<std::string> classes;
  std::vector<Folder> folders;
  std::vector<File> files;

  std::string_view name_of(File file) const { return &folders[file.folder].names[file.name]; }
  std::string path_of(File file) const;
  int64_t label_of(File file) const { return folders[file.folder].label; }

  void add_folder(std::string path, const std::vector<std::string>& images, int64_t label);
  /// Adds the images in a folder and below it.
  void add_tree(const std::filesystem::path& root, int64_t label);
};

/// The images in the class folders of `root`. Labels are positions among the class folders of
/// `classes_from`, or else of `root`.
COMPOSER_API ImageIndex index_classes(const std::filesystem::path& root,
                                      const std::optional<std::filesystem::path>& classes_from);

/// The images in `root` and its folders, whose labels mean nothing. The classes are those of
/// `classes_from`, or else the folders of `root`, if it has any.
ImageIndex index_unlabelled(const std::filesystem::path& root,
                            const std::optional<std::filesystem::path>& classes_from);

/// Whether the name is that of a JPEG or a PNG, and not of another format that torchvision lists.
bool has_decodable_extension(std::string_view name);

}  // namespace composer::detail
