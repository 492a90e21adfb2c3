#include <composer/datasets/detail/image_decoder.h>

#include <array>

#include <composer/datasets/detail/image_formats.h>

namespace composer::detail {
namespace {

using namespace std::string_view_literals;

constexpr auto jpeg_signature = "\xff\xd8\xff"sv;
constexpr auto png_signature = "\x89PNG\r\n\x1a\n"sv;

struct Signature {
  std::string_view format;
  size_t offset;
  std::string_view bytes;
};

/// Only for a better message.
constexpr auto other_formats = std::to_array<Signature>({{"AVIF", 4, "ftypavif"},
                                                         {"BMP", 0, "BM"},
                                                         {"GIF", 0, "GIF8"},
                                                         {"HEIC", 4, "ftyphei"},
                                                         {"PGM", 0, "P5"},
                                                         {"PPM", 0, "P6"},
                                                         {"TIFF", 0, "II*\0"sv},
                                                         {"TIFF", 0, "MM\0*"sv},
                                                         {"WebP", 8, "WEBP"}});

}  // namespace

void check_decodable(std::string_view bytes) {
  if (bytes.starts_with(jpeg_signature) || bytes.starts_with(png_signature)) return;
  if (bytes.empty()) throw BrokenImage("is empty; replace or remove it");
  for (const auto& [format, offset, signature] : other_formats) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(signature)) {
      throw BrokenImage("is in the format {}, which is not read; convert it to JPEG or PNG",
                        format);
    }
  }
  throw BrokenImage("is neither a JPEG nor a PNG image; replace or remove it");
}

std::unique_ptr<ImageDecoder> ImageDecoder::open(std::string_view bytes, int64_t max_pixels) {
  check_decodable(bytes);
  auto image = bytes.starts_with(jpeg_signature) ? open_jpeg(bytes) : open_png(bytes);
  check_pixel_count(*image, max_pixels);
  return image;
}

void check_pixel_count(const ImageDecoder& image, int64_t max_pixels) {
  if (image.height() * image.width() <= max_pixels) return;
  throw BrokenImage("has {} x {} pixels, above the limit of {}; shrink it, or raise max_pixels",
                    image.width(), image.height(), max_pixels);
}

void throw_truncated_image() { throw BrokenImage("is truncated; replace it with a whole copy"); }

void throw_damaged_image(std::string_view format, std::string_view reason) {
  throw BrokenImage("cannot be decoded as a {} ({}); replace it with a good copy", format, reason);
}

}  // namespace composer::detail
