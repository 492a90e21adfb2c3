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

/// The classes that labels are positions among, in order.
struct KnownClasses {
  std::vector<std::string> names;
  /// For messages: where they are from, and what else mends a class that is not among them.
  std::string source;
  std::string other_fix;
};

/// The class folders of `root`.
KnownClasses classes_in(const std::filesystem::path& root);

/// The images in the class folders of `root`, which are the classes unless some are `known`.
COMPOSER_API ImageIndex index_classes(const std::filesystem::path& root,
                                      const std::optional<KnownClasses>& known);

/// The images in `root` and its folders, whose labels mean nothing. It has only `known` classes,
/// or else the folders of `root`, if it has any.
ImageIndex index_unlabelled(const std::filesystem::path& root,
                            const std::optional<KnownClasses>& known);

/// Whether the name is that of a JPEG or a PNG, and not of another format that torchvision lists.
bool has_decodable_extension(std::string_view name);

}  // namespace composer::detail
