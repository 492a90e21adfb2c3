#include <composer/datasets/detail/image_index.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>

#include <dirent.h>
#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr auto decodable = std::to_array<std::string_view>({".jpeg", ".jpg", ".png"});
constexpr auto undecodable =
    std::to_array<std::string_view>({".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp"});

bool has_extension(std::string_view name, std::span<const std::string_view> extensions) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::count(extensions, to_lower(name.substr(dot))) > 0;
}

bool is_image_name(std::string_view name) {
  // macOS keeps a file's attributes beside it, under its name with this prefix.
  if (name.starts_with("._")) return false;
  return has_extension(name, decodable) || has_extension(name, undecodable);
}

struct Listing {
  Names images;
  Names folders;
};

/// Sorted. Asks the system nothing about each image, which would take minutes for a million.
Listing list(const fs::path& folder) {
  const auto failure = [&] {
    return DataError("cannot list the folder {}: {}", folder.string(), system_reason());
  };
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  if (!stream) throw failure();
  Listing listing;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (entry->d_type != DT_DIR && is_image_name(name)) {
      listing.images.emplace_back(name);
    } else if (std::error_code ignored;
               entry->d_type != DT_REG && fs::is_directory(folder / name, ignored)) {
      listing.folders.emplace_back(name);
    }
  }
  if (errno != 0) throw failure();
  std::ranges::sort(listing.images);
  std::ranges::sort(listing.folders);
  return listing;
}

using Tree = std::vector<std::pair<std::string, Names>>;

void walk(const fs::path& folder, std::vector<fs::path>& ancestors, Tree& tree) {
  const auto is_this_folder = [&](const fs::path& ancestor) {
    std::error_code ignored;
    return fs::equivalent(ancestor, folder, ignored);
  };
  if (std::ranges::any_of(ancestors, is_this_folder)) {
    throw DataError("{} leads back to a folder that holds it; remove the link", folder.string());
  }
  Listing listing = list(folder);
  tree.emplace_back(folder.string(), std::move(listing.images));
  ancestors.push_back(folder);
  for (const std::string& name : listing.folders) walk(folder / name, ancestors, tree);
  ancestors.pop_back();
}

Listing list_top(const fs::path& root) {
  Listing listing = list(root);
  // Left by Jupyter, Git and macOS's archiver. Each would move the labels after it.
  std::erase_if(listing.folders, [](const std::string& name) {
    return name.starts_with('.') || name == "__MACOSX";
  });
  return listing;
}

Names class_folders(const fs::path& root) {
  Listing listing = list_top(root);
  if (listing.folders.empty()) {
    throw DataError("{} has no class folders; put each class's images in a folder of its name",
                    root.string());
  }
  return std::move(listing.folders);
}

void refuse_splits(const fs::path& root, const Names& classes) {
  constexpr auto splits =
      std::to_array<std::string_view>({"test", "train", "val", "valid", "validation"});
  const auto is_split = [&](const std::string& name) {
    return std::ranges::count(splits, to_lower(name)) > 0;
  };
  if (classes.size() < 2 || !std::ranges::all_of(classes, is_split)) return;
  throw DataError(
      "the folders in {} are {}, which look like splits and not classes; set datadir to one of "
      "them, or if they are classes, set classes_from to this folder too",
      root.string(), fmt::join(classes, ", "));
}

}  // namespace

bool has_decodable_extension(std::string_view name) { return has_extension(name, decodable); }

std::string ImageIndex::path_of(File file) const {
  return fmt::format("{}/{}", folders[file.folder].path, name_of(file));
}

void ImageIndex::add_folder(std::string path, const Names& images, int64_t label) {
  std::string names;
  for (const std::string& image : images) {
    files.push_back({.folder = static_cast<uint32_t>(folders.size()),
                     .name = static_cast<uint32_t>(names.size())});
    names.append(image).push_back('\0');
  }
  names.shrink_to_fit();
  folders.push_back({.path = std::move(path), .label = label, .names = std::move(names)});
}

void ImageIndex::add_tree(const fs::path& root, int64_t label) {
  Tree tree;
  std::vector<fs::path> ancestors;
  walk(root, ancestors, tree);
  std::ranges::sort(tree, {}, &Tree::value_type::first);
  for (auto& [path, images] : tree) add_folder(std::move(path), images, label);
}

KnownClasses classes_in(const fs::path& root) { return {class_folders(root), root.string()}; }

ImageIndex index_classes(const fs::path& root, const std::optional<KnownClasses>& known) {
  const Names present = class_folders(root);
  if (!known) refuse_splits(root, present);
  ImageIndex index{.classes = known ? known->names : present};
  std::unordered_map<std::string_view, int64_t> labels;
  for (const std::string& name : index.classes) labels.emplace(name, labels.size());
  for (const std::string& name : present) {
    if (!labels.contains(name)) {
      throw DataError("{} has the class '{}', which {} lacks; rename or remove that folder{}",
                      root.string(), name, known->source, known->other_fix);
    }
    const size_t before = index.files.size();
    index.add_tree(root / name, labels.at(name));
    if (index.files.size() == before && !known) {
      throw DataError("the class folder {} has no {} file; add some, or remove it",
                      (root / name).string(), fmt::join(decodable, " or "));
    }
  }
  if (index.files.empty()) throw DataError("{} has no images; check datadir", root.string());
  return index;
}

ImageIndex index_unlabelled(const fs::path& root, const std::optional<KnownClasses>& known) {
  const Listing top = list_top(root);
  ImageIndex index{.classes = known ? known->names : top.folders};
  index.add_folder(root.string(), top.images, 0);
  for (const std::string& name : top.folders) index.add_tree(root / name, 0);
  if (index.files.empty()) throw DataError("{} has no images; check datadir", root.string());
  return index;
}

}  // namespace composer::detail
