#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <composer/base/error.h>
#include <composer/base/export.h>

namespace composer::detail {

/// A file that can never be read as an image, as opposed to a failure of the system.
class COMPOSER_API BrokenImage : public DataError {
 public:
  using DataError::DataError;
};

/// Of an input, and of an image that is resized for one.
inline constexpr int64_t max_image_side = 16384;

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Part of a decoded image. A pixel is red, green, blue and a byte without meaning.
struct Pixels {
  static constexpr int64_t pixel_bytes = 4;

  /// The first pixel of the part.
  const uint8_t* data = nullptr;
  int64_t row_bytes = 0;
};

/// An image whose header has been read. The file's bytes must outlive it. Throws BrokenImage, with
/// a message that reads on from the file's name.
class COMPOSER_API ImageDecoder {
 public:
  /// Goes by the content. An image above `max_pixels` is refused before it takes any memory.
  static std::unique_ptr<ImageDecoder> open(std::string_view bytes, int64_t max_pixels);
  virtual ~ImageDecoder() = default;

  virtual int64_t height() const = 0;
  virtual int64_t width() const = 0;
  /// The image can be decoded at its size divided by any power of two up to this, rounded up.
  virtual int max_reduction() const { return 1; }

  /// Decodes into `buffer` those rows and columns of the reduced image. Call it once.
  virtual Pixels decode(Interval rows, Interval columns, int reduction,
                        std::vector<uint8_t>& buffer) = 0;
};

/// One byte a pixel: a PNG's grey levels or palette indices.
struct LabelMap {
  int64_t height = 0;
  int64_t width = 0;
  std::vector<uint8_t> values;
};

COMPOSER_API LabelMap decode_label_map(std::string_view bytes, int64_t max_pixels);

/// Throws BrokenImage unless the bytes start like a JPEG or a PNG.
void check_decodable(std::string_view bytes);

}  // namespace composer::detail
