#include <composer/datasets/detail/cifar_files.h>

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/pickle.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/archive.h>
#include <composer/datasets/detail/input_file.h>
#include <composer/datasets/detail/numpy_pickle.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_batch_bytes = 256'000'000;

/// Reads one edition of one dataset.
class EditionReader {
 public:
  EditionReader(const CifarLayout& layout, const CifarEdition& edition)
      : layout_(layout), edition_(edition) {}

  std::optional<Images> read_loose(const fs::path& folder, bool is_train) const {
    std::vector<fs::path> paths;
    for (const std::string& name : batch_names(is_train)) {
      const auto path = find_file(folder, name);
      if (!path) return std::nullopt;
      paths.push_back(*path);
    }
    Images images = no_images();
    for (const fs::path& path : paths) {
      InputFile file(path);
      add_batch(images, file.read_rest(max_batch_bytes), file.name());
      file.check_whole();
    }
    return images;
  }

  std::optional<Images> read_archived(const fs::path& folder, bool is_train) const {
    const auto archive = find_file(folder, edition_.archive);
    if (!archive) return std::nullopt;
    const std::vector<std::string> names = batch_names(is_train);
    std::vector<std::string> contents = read_from_archive(*archive, names, max_batch_bytes);
    Images images = no_images();
    for (size_t i = 0; i < names.size(); ++i) {
      add_batch(images, std::move(contents[i]),
                fmt::format("{} in {}", names[i], archive->string()));
    }
    return images;
  }

  void unpack(const fs::path& archive) const {
    std::vector<std::string> names = batch_names(true);
    names.push_back(batch_names(false).front());
    const auto contents = read_from_archive(archive, names, max_batch_bytes);
    const fs::path unpacked = archive.parent_path() / edition_.folder;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!find_file(unpacked, names[i])) write_file(unpacked / names[i], contents[i]);
    }
  }

 private:
  Images no_images() const {
    return {.channels = 3, .height = 32, .width = 32, .num_classes = layout_.num_classes};
  }

  std::vector<std::string> batch_names(bool is_train) const {
    std::vector<std::string> names;
    for (const auto stem : is_train ? layout_.train_batches : std::vector{layout_.test_batch}) {
      names.push_back(fmt::format("{}{}", stem, edition_.is_binary ? ".bin" : ""));
    }
    return names;
  }

  void add_batch(Images& images, std::string bytes, const std::string& file) const {
    if (edition_.is_binary) {
      add_binary_batch(images, std::move(bytes), file);
    } else {
      add_pickled_batch(images, std::move(bytes), file);
    }
  }

  /// Each record is its labels and an image.
  void add_binary_batch(Images& images, std::string bytes, const std::string& file) const {
    const auto records = std::make_shared<const std::string>(std::move(bytes));
    const int64_t record_bytes = layout_.label_bytes + images.image_bytes();
    const int64_t count = std::ssize(*records) / record_bytes;
    if (count == 0 || std::ssize(*records) % record_bytes != 0) throw_truncated(file, count);
    for (int64_t i = 0; i < count; ++i) {
      const char* pixels = records->data() + (i * record_bytes) + layout_.label_bytes;
      images.add(pixels, static_cast<uint8_t>(pixels[-1]), file, i);
    }
    images.buffers.push_back(records);
  }

  /// A dict whose `data` is an array with a row for each of its labels.
  void add_pickled_batch(Images& images, std::string bytes, const std::string& file) const {
    const auto pickle = std::make_shared<const Pickle>(std::move(bytes), file);
    const auto data = as_numpy_array(pickle->root().find("data"));
    const auto labels = as_integers(pickle->root().find(layout_.labels_key));
    if (!data || !labels || data->type != "u1") {
      throw DataError(
          "{} is not a {} batch, which is a dict with a uint8 array 'data' in C order and integer "
          "'{}'; check that it is the right file",
          file, layout_.title, layout_.labels_key);
    }
    const int64_t count = std::ssize(*labels);
    if (count == 0 || data->shape != std::vector{count, images.image_bytes()}) {
      throw DataError("{} has {} labels and data of shape {}; it needs a row of {} for each label",
                      file, count, data->shape, images.image_bytes());
    }
    for (int64_t i = 0; i < count; ++i) {
      images.add(data->bytes.data() + (i * images.image_bytes()), (*labels)[i], file, i);
    }
    images.buffers.push_back(pickle);
  }

  const CifarLayout& layout_;
  const CifarEdition& edition_;
};

/// Loose files come first: they are read many times faster.
std::optional<Images> read_present(const Locator& locator, const CifarLayout& layout,
                                   bool is_train) {
  for (const auto read : {&EditionReader::read_loose, &EditionReader::read_archived}) {
    for (const fs::path& folder : locator.folders()) {
      for (const CifarEdition& edition : layout.editions) {
        if (auto images = (EditionReader(layout, edition).*read)(folder, is_train)) return images;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

CifarLayout cifar10_layout() {
  return {
      .title = "CIFAR-10",
      .num_classes = 10,
      .label_bytes = 1,
      .labels_key = "labels",
      .train_batches = {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4",
                        "data_batch_5"},
      .test_batch = "test_batch",
      .editions = {
          {.is_binary = true, .archive = "cifar-10-binary.tar", .folder = "cifar-10-batches-bin"},
          {.is_binary = false, .archive = "cifar-10-python.tar", .folder = "cifar-10-batches-py"}}};
}

CifarLayout cifar100_layout() {
  return {
      .title = "CIFAR-100",
      .num_classes = 100,
      .label_bytes = 2,
      .labels_key = "fine_labels",
      .train_batches = {"train"},
      .test_batch = "test",
      .editions = {
          {.is_binary = false, .archive = "cifar-100-python.tar", .folder = "cifar-100-python"},
          {.is_binary = true, .archive = "cifar-100-binary.tar", .folder = "cifar-100-binary"}}};
}

Images open_cifar(const Source& source, const CifarLayout& layout, const DataFiles& options,
                  bool is_train) {
  const Locator locator(source, options);
  if (auto images = read_present(locator, layout, is_train)) return std::move(*images);

  const CifarEdition& edition = layout.editions.front();
  const std::string archive = fmt::format("{}.gz", edition.archive);
  const auto batches = is_train ? layout.train_batches : std::vector{layout.test_batch};
  locator.download(std::array{archive},
                   fmt::format("{} (with or without .bin), {} or {}.gz", fmt::join(batches, ", "),
                               archive, layout.editions.back().archive));
  EditionReader(layout, edition).unpack(locator.download_folder() / archive);
  return read_present(locator, layout, is_train).value();
}

}  // namespace composer::detail
