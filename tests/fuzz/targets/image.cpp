// A JPEG or a PNG, through a random crop into an input, and as a map of labels.
#include <algorithm>

#include <composer/datasets/detail/image_reader.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

using namespace detail;

constexpr int64_t max_pixels = 1 << 18;
constexpr int64_t side = 5;

bool check_image(std::string_view bytes) {
  const auto labels =
      unless_refused<BrokenImage>([&] { return decode_label_map(bytes, max_pixels); });
  require(!labels || std::ssize(labels->values) == labels->height * labels->width,
          "each pixel has a label");

  const auto input = unless_refused<BrokenImage>([&] {
    const auto image = ImageDecoder::open(bytes, max_pixels);
    RandomStream random(RandomKey(bytes.size()));
    Cropping cropping{.size = side, .is_random = random.below(2) == 0};
    if (random.below(2) == 0) cropping.resize = 1 + random.below(2 * side);
    std::vector<float> values(3 * side * side, -1);
    ImageReader({}).draw(*image, cropping.choose(image->height(), image->width(), random),
                         {.values = values.data(), .size = side});
    return values;
  });
  if (!input) return false;
  require(std::ranges::all_of(*input, [](float value) { return value >= 0 && value < 1.001F; }),
          "every value is written, and in [0, 1]");
  return true;
}

Seeds image_seeds() {
  Seeds files = files_in("tests/datasets/images", ".jpg");
  const Seeds pngs = files_in("tests/datasets/images", ".png");
  files.insert(files.end(), pngs.begin(), pngs.end());
  return files;
}

}  // namespace

const Target image_target{check_image, image_seeds};

}  // namespace composer::fuzz
