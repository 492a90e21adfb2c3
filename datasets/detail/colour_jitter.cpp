#include <composer/datasets/detail/colour_jitter.h>

#include <algorithm>
#include <cmath>

namespace composer::detail {
namespace {

struct Colour {
  float red;
  float green;
  float blue;

  float grey() const { return (0.2989F * red) + (0.587F * green) + (0.114F * blue); }

  /// Multiplies the distance from a grey.
  Colour stretched(float from, float factor) const {
    const auto one = [&](float value) {
      return std::clamp(from + ((value - from) * factor), 0.0F, 1.0F);
    };
    return {one(red), one(green), one(blue)};
  }

  /// Turns HSV's hue, by at most half a turn.
  Colour turned(float turns) const {
    const float high = std::max({red, green, blue});
    const float chroma = high - std::min({red, green, blue});
    const float scaled_sixths = high == red     ? green - blue
                                : high == green ? blue - red + (2 * chroma)
                                                : red - green + (4 * chroma);
    const float sixths = (scaled_sixths / std::max(chroma, 1e-12F)) + (6 * turns);
    // A channel is at its highest within one sixth of its own hue, and at its lowest beyond two.
    const auto one = [&](float own) {
      const float apart = std::abs(sixths - own);
      return high - (chroma * std::clamp(std::min(apart, std::abs(6 - apart)) - 1, 0.0F, 1.0F));
    };
    return {one(0), one(2), one(4)};
  }
};

struct Region {
  const Canvas& canvas;
  Interval rows;
  Interval columns;

  template <class Change>
  void change(const Change& changed) const {
    float* red = canvas.plane(0);
    float* green = canvas.plane(1);
    float* blue = canvas.plane(2);
    for (int64_t row = rows.begin * canvas.size; row < rows.end * canvas.size; row += canvas.size) {
      for (int64_t i = row + columns.begin; i < row + columns.end; ++i) {
        const Colour colour = changed(Colour{red[i], green[i], blue[i]});
        red[i] = colour.red;
        green[i] = colour.green;
        blue[i] = colour.blue;
      }
    }
  }

  void change_contrast(float factor) const {
    double sum = 0;
    change([&](Colour colour) {
      sum += colour.grey();
      return colour;
    });
    const auto mean = static_cast<float>(sum / static_cast<double>(rows.size() * columns.size()));
    change([=](Colour colour) { return colour.stretched(mean, factor); });
  }
};

}  // namespace

ColourJitter ColourJitter::draw(RandomStream& random) {
  const auto maybe_within = [&](double reach) {
    return random.below(2) == 0 ? 0.0F : static_cast<float>(reach * ((2 * random.uniform()) - 1));
  };
  ColourJitter jitter{.brightness = 1 + maybe_within(32.0 / 255),
                      .saturation = 1 + maybe_within(0.5),
                      .hue = maybe_within(18.0 / 255)};
  float& contrast = random.below(2) == 0 ? jitter.early_contrast : jitter.late_contrast;
  contrast += maybe_within(0.5);
  return jitter;
}

void ColourJitter::apply(const Canvas& canvas, Interval rows, Interval columns) const {
  const Region region{canvas, rows, columns};
  if (brightness != 1) {
    region.change([factor = brightness](Colour colour) { return colour.stretched(0, factor); });
  }
  if (early_contrast != 1) region.change_contrast(early_contrast);
  if (saturation != 1) {
    region.change(
        [factor = saturation](Colour colour) { return colour.stretched(colour.grey(), factor); });
  }
  if (hue != 0) region.change([turns = hue](Colour colour) { return colour.turned(turns); });
  if (late_contrast != 1) region.change_contrast(late_contrast);
}

}  // namespace composer::detail
