#include <composer/datasets/detail/idx_files.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/input_file.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_idx_bytes = 2'000'000'000;

/// An array of bytes whose first dimension counts the samples.
struct IdxArray {
  std::vector<int64_t> sizes;
  std::shared_ptr<char> values;
};

int64_t read_big_endian(InputFile& file) {
  std::array<char, 4> bytes{};
  if (file.read(bytes) < std::ssize(bytes)) throw_truncated(file.name(), 0);
  int64_t number = 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

std::vector<int64_t> read_sizes(InputFile& file, int dimensions) {
  constexpr int64_t unsigned_bytes = 0x800;
  if (const int64_t magic = read_big_endian(file); magic != unsigned_bytes + dimensions) {
    throw DataError(
        "{} is not an IDX file of {}: it starts with {:#010x}, not {:#010x}; check that it is the "
        "right file",
        file.name(), dimensions == 1 ? "labels" : "images", magic, unsigned_bytes + dimensions);
  }
  std::vector<int64_t> sizes(dimensions);
  double bytes = 1;
  for (int64_t& size : sizes) {
    size = read_big_endian(file);
    bytes *= static_cast<double>(size);
  }
  if (bytes == 0 || bytes > max_idx_bytes) {
    throw DataError(
        "{} declares the shape {}, which is empty or above the limit of {}; replace it with a good "
        "copy",
        file.name(), sizes, ByteSize{max_idx_bytes}.to_string());
  }
  return sizes;
}

IdxArray read_array(const fs::path& path, int dimensions) {
  InputFile file(path);
  IdxArray array{.sizes = read_sizes(file, dimensions)};
  const int64_t sample_bytes = dimensions == 1 ? 1 : array.sizes[1] * array.sizes[2];
  const int64_t bytes = array.sizes[0] * sample_bytes;
  // Bounded and not initialised, so a header that overstates the size costs no memory. The byte to
  // spare makes the read go on to the end of the file, where gzip's checksum is.
  const auto room = static_cast<size_t>(std::min(bytes, file.most_bytes()) + 1);
  array.values.reset(new char[room], [](const char* values) { delete[] values; });
  const int64_t count = file.read({array.values.get(), room});
  if (count < bytes) throw_truncated(file.name(), count / sample_bytes);
  if (count > bytes) {
    throw DataError(
        "{} holds more than the {} samples that it declares; replace it with a good copy",
        file.name(), array.sizes[0]);
  }
  file.check_whole();
  return array;
}

Images read_images(const fs::path& images_path, const fs::path& labels_path) {
  const IdxArray labels = read_array(labels_path, 1);
  const IdxArray pixels = read_array(images_path, 3);
  const int64_t count = labels.sizes[0];
  if (pixels.sizes[0] != count) {
    throw DataError("{} has {} images but {} has {} labels; check that they belong together",
                    images_path.string(), pixels.sizes[0], labels_path.string(), count);
  }
  Images images{.channels = 1,
                .height = pixels.sizes[1],
                .width = pixels.sizes[2],
                .buffers = {pixels.values}};
  images.samples.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const auto label = static_cast<uint8_t>(labels.values.get()[i]);
    images.add(pixels.values.get() + (i * images.image_bytes()), label, labels_path.native(), i);
  }
  return images;
}

/// Unpacking tools turn `train-images-idx3-ubyte` into `train-images.idx3-ubyte`.
std::optional<fs::path> find_idx(const fs::path& folder, std::string name) {
  if (auto path = find_file(folder, name)) return path;
  name[name.find("-idx")] = '.';
  return find_file(folder, name);
}

}  // namespace

Images open_idx(const Source& source, const DataFiles& options, bool is_train) {
  const std::string split = is_train ? "train" : "t10k";
  const std::array names{split + "-images-idx3-ubyte", split + "-labels-idx1-ubyte"};
  const Locator locator(source, options);
  for (const fs::path& folder : locator.folders()) {
    const auto images = find_idx(folder, names[0]);
    const auto labels = find_idx(folder, names[1]);
    if (images && labels) return read_images(*images, *labels);
  }

  const fs::path& folder = locator.download_folder();
  std::vector<std::string> missing;
  for (const std::string& name : names) {
    if (!find_idx(folder, name)) missing.push_back(name + ".gz");
  }
  locator.download(missing, fmt::format("{} (gzipped or not)", fmt::join(names, " and ")));
  return read_images(find_idx(folder, names[0]).value(), find_idx(folder, names[1]).value());
}

}  // namespace composer::detail
