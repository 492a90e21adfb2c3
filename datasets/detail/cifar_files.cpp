#include <composer/datasets/detail/cifar_files.h>

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/pickle.h>
#include <composer/datasets/detail/archive.h>
#include <composer/datasets/detail/input_file.h>
#include <composer/datasets/detail/numpy_pickle.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_batch_bytes = 256'000'000;

Images no_images() { return {.channels = 3, .height = 32, .width = 32}; }

/// Each record is a label and an image.
void add_binary_batch(Images& images, std::string bytes, const std::string& file) {
  const auto records = std::make_shared<const std::string>(std::move(bytes));
  const int64_t record_bytes = 1 + images.image_bytes();
  const int64_t count = std::ssize(*records) / record_bytes;
  if (count == 0 || std::ssize(*records) % record_bytes != 0) throw_truncated(file, count);
  for (int64_t i = 0; i < count; ++i) {
    const char* record = records->data() + (i * record_bytes);
    images.samples.push_back(
        {.pixels = record + 1, .label = checked_label(static_cast<uint8_t>(*record), file, i)});
  }
  images.buffers.push_back(records);
}

/// A dict whose `data` is an array with a row for each of its `labels`.
void add_pickled_batch(Images& images, std::string bytes, const std::string& file) {
  const auto pickle = std::make_shared<const Pickle>(std::move(bytes), file);
  const auto data = as_numpy_array(pickle->root().find("data"));
  const auto labels = as_integers(pickle->root().find("labels"));
  if (!data || !labels || data->type != "u1") {
    throw DataError(
        "{} is not a CIFAR-10 batch, which is a dict with a uint8 array 'data' in C order and "
        "integer 'labels'; check that it is the right file",
        file);
  }
  const int64_t count = std::ssize(*labels);
  if (count == 0 || data->shape != std::vector{count, images.image_bytes()}) {
    throw DataError("{} has {} labels and data of shape {}; it needs a row of {} for each label",
                    file, count, data->shape, images.image_bytes());
  }
  for (int64_t i = 0; i < count; ++i) {
    images.samples.push_back({.pixels = data->bytes.data() + (i * images.image_bytes()),
                              .label = checked_label((*labels)[i], file, i)});
  }
  images.buffers.push_back(pickle);
}

/// One of the two forms that the dataset is published in.
struct Edition {
  std::string_view archive;
  std::string_view suffix;
  void (*add_batch)(Images&, std::string, const std::string&);

  std::vector<std::string> batch_names(bool is_train) const {
    if (!is_train) return {fmt::format("test_batch{}", suffix)};
    std::vector<std::string> names;
    for (int number = 1; number <= 5; ++number) {
      names.push_back(fmt::format("data_batch_{}{}", number, suffix));
    }
    return names;
  }
};

constexpr Edition binary{"cifar-10-binary.tar", ".bin", add_binary_batch};
constexpr Edition pickled{"cifar-10-python.tar", "", add_pickled_batch};

std::optional<Images> read_loose(const Edition& edition, const fs::path& folder, bool is_train) {
  std::vector<fs::path> paths;
  for (const std::string& name : edition.batch_names(is_train)) {
    const auto path = find_file(folder, name);
    if (!path) return std::nullopt;
    paths.push_back(*path);
  }
  Images images = no_images();
  for (const fs::path& path : paths) {
    InputFile file(path);
    edition.add_batch(images, file.read_rest(max_batch_bytes), file.name());
    file.check_whole();
  }
  return images;
}

std::optional<Images> read_archived(const Edition& edition, const fs::path& folder, bool is_train) {
  const auto archive = find_file(folder, edition.archive);
  if (!archive) return std::nullopt;
  const std::vector<std::string> names = edition.batch_names(is_train);
  std::vector<std::string> contents = read_from_archive(*archive, names, max_batch_bytes);
  Images images = no_images();
  for (size_t i = 0; i < names.size(); ++i) {
    edition.add_batch(images, std::move(contents[i]),
                      fmt::format("{} in {}", names[i], archive->string()));
  }
  return images;
}

/// Loose files come first: they are read many times faster.
std::optional<Images> read_present(const Locator& locator, bool is_train) {
  for (const auto read : {read_loose, read_archived}) {
    for (const fs::path& folder : locator.folders()) {
      for (const Edition& edition : {binary, pickled}) {
        if (auto images = read(edition, folder, is_train)) return images;
      }
    }
  }
  return std::nullopt;
}

void unpack_download(const fs::path& folder) {
  std::vector<std::string> names = binary.batch_names(true);
  names.push_back(binary.batch_names(false).front());
  const auto contents = read_from_archive(folder / cifar_binary_archive, names, max_batch_bytes);
  const fs::path unpacked = folder / cifar_binary_folder;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!find_file(unpacked, names[i])) write_file(unpacked / names[i], contents[i]);
  }
}

}  // namespace

Images open_cifar(const Source& source, const DataFiles& options, bool is_train) {
  const Locator locator(source, options);
  if (auto images = read_present(locator, is_train)) return std::move(*images);
  locator.download(std::array{std::string(cifar_binary_archive)},
                   fmt::format("{} (with or without .bin), {}.gz or {}.gz",
                               is_train ? "all of data_batch_1 to data_batch_5" : "test_batch",
                               binary.archive, pickled.archive));
  unpack_download(locator.download_folder());
  return read_present(locator, is_train).value();
}

}  // namespace composer::detail
