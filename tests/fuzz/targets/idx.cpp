// A pair of IDX files. The first byte is the size of the labels' file, and the images' follows it.
#include <cstdint>

#include <composer/datasets/detail/idx_files.h>

#include <tests/fuzz/target.h>

#include <tests/support/test.h>

namespace composer::fuzz {
namespace {

using namespace std::string_literals;

bool check_idx(std::string_view bytes) {
  if (bytes.empty()) return false;
  const test::TemporaryFolder folder;
  const std::string_view labels = bytes.substr(1, static_cast<uint8_t>(bytes[0]));
  const std::string_view pixels = bytes.substr(1 + labels.size());
  folder.write("train-labels-idx1-ubyte", labels);
  folder.write("train-images-idx3-ubyte", pixels);
  const auto images = unless_refused<DataError>([&] {
    return detail::open_idx({}, {.datadir = folder.path(), .download = false}, /*is_train=*/true);
  });
  if (!images) return false;

  std::string read;
  for (const auto& sample : images->samples) {
    require(sample.label >= 0 && sample.label < images->num_classes, "a label is a class");
    read.append(sample.pixels, images->image_bytes());
  }
  require(pixels.starts_with("\x1f\x8b") || read == pixels.substr(16), "the pixels are the file's");
  return true;
}

Seeds idx_seeds() {
  const std::string labels = "\0\0\x08\1\0\0\0\2\3\x09"s;
  const std::string images = "\0\0\x08\3\0\0\0\2\0\0\0\2\0\0\0\3"s + "first.second";
  const std::string gzipped_images =
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xe0\x60\x66\x60\x60\x60\x82\x62\xe6\xb4"
      "\xcc\xa2\xe2\x12\xbd\xe2\xd4\xe4\xfc\xbc\x14\x00\xf3\xb7\xa7\x0a\x1c\x00\x00\x00"s;
  const std::string start = static_cast<char>(labels.size()) + labels;
  const std::string overstated_images = "\0\0\x08\3\x35\0\0\0\0\0\0\1\0\0\0\1"s;
  return {start + images, start + gzipped_images, start + overstated_images};
}

}  // namespace

const Target idx_target{check_idx, idx_seeds};

}  // namespace composer::fuzz
