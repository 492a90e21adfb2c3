#include <composer/datasets/detail/crops.h>

#include <algorithm>
#include <cmath>

namespace composer::detail {
namespace {

struct Size {
  int64_t height;
  int64_t width;
};

struct Box {
  Interval rows;
  Interval columns;
};

Size with_shorter_side(Size image, int64_t side) {
  const int64_t shorter = std::min(image.height, image.width);
  return {.height = side * image.height / shorter, .width = side * image.width / shorter};
}

Box random_box(Size image, const Cropping& cropping, RandomStream& random) {
  const auto between = [&](double low, double high) {
    return std::lerp(low, high, random.uniform());
  };
  const auto anywhere = [&](int64_t length, int64_t side) {
    const int64_t begin = random.below(side - length + 1);
    return Interval{begin, begin + length};
  };
  const auto [narrowest, widest] = cropping.aspect;
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);

  constexpr int attempts = 10;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = height * width * between(cropping.area[0], cropping.area[1]);
    const double aspect = std::exp(between(std::log(narrowest), std::log(widest)));
    const int64_t rows = std::llrint(std::sqrt(area / aspect));
    const int64_t columns = std::llrint(std::sqrt(area * aspect));
    if (rows > 0 && rows <= image.height && columns > 0 && columns <= image.width) {
      return {.rows = anywhere(rows, image.height), .columns = anywhere(columns, image.width)};
    }
  }
  // The largest central box of an allowed shape.
  const auto central = [](double most, int64_t side) {
    const int64_t length = std::llrint(std::clamp(most, 1.0, static_cast<double>(side)));
    const int64_t begin = (side - length) / 2;
    return Interval{begin, begin + length};
  };
  return {.rows = central(width / narrowest, image.height),
          .columns = central(height * widest, image.width)};
}

}  // namespace

Interval CropAxis::covered(int64_t window) const {
  return {std::max<int64_t>(-offset, 0), std::min(resized - offset, window)};
}

int64_t CropAxis::resized_at(int64_t position, int64_t window) const {
  const Interval part = covered(window);
  return offset + (flipped ? part.begin + part.end - 1 - position : position);
}

CropAxis centred(int64_t side, int64_t resized, int64_t window) {
  const int64_t spare = resized - window;
  // torchvision rounds a crop's start to even, and the padding before an image down.
  return {.end = static_cast<double>(side),
          .resized = resized,
          .offset = spare < 0 ? spare / 2 : std::llrint(static_cast<double>(spare) / 2)};
}

Crop Cropping::choose(int64_t height, int64_t width, RandomStream& random) const {
  const Size seen = resize ? with_shorter_side({height, width}, *resize) : Size{height, width};
  if (!is_random) return {centred(height, seen.height, size), centred(width, seen.width, size)};

  // The box goes back to the file's own pixels, so that the image is resampled only once.
  const auto axis = [&](Interval part, int64_t side, int64_t seen_side) {
    const auto in_file = [&](int64_t position) {
      return static_cast<double>(position * side) / static_cast<double>(seen_side);
    };
    return CropAxis{.begin = in_file(part.begin), .end = in_file(part.end), .resized = size};
  };
  const Box box = random_box(seen, *this, random);
  Crop crop{axis(box.rows, height, seen.height), axis(box.columns, width, seen.width)};
  crop.columns.flipped = flips && random.below(2) == 1;
  return crop;
}

}  // namespace composer::detail
