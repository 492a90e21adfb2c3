#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>

#include <png.h>

#include <composer/datasets/detail/image_formats.h>

namespace composer::detail {
namespace {

/// libpng's state. The library reports an error by a call that must not return, and exceptions may
/// not cross C, so `run` turns a jump into one.
class PngStream {
 public:
  explicit PngStream(std::string_view bytes) : unread_(bytes) {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                 [](png_structp /*png*/, const char* /*warning*/) {});
    info = png_create_info_struct(png);
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png, this, read);
  }
  ~PngStream() { png_destroy_read_struct(&png, &info, nullptr); }
  PngStream(const PngStream&) = delete;
  PngStream& operator=(const PngStream&) = delete;

  /// Every call that can fail goes through this. Nothing within `calls` may have a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
      if (ended_early_) throw_truncated_image();
      throw_damaged_image("PNG", reason_.data());
    }
    calls();
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  [[noreturn]] static void fail(png_structp png, const char* reason) {
    auto& kept = static_cast<PngStream*>(png_get_error_ptr(png))->reason_;
    std::snprintf(kept.data(), kept.size(), "%s", reason);
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep to, size_t count) {
    auto& self = *static_cast<PngStream*>(png_get_io_ptr(png));
    self.ended_early_ = count > self.unread_.size();
    if (self.ended_early_) png_error(png, "truncated");
    self.unread_.remove_prefix(self.unread_.copy(reinterpret_cast<char*>(to), count));
  }

  std::string_view unread_;
  bool ended_early_ = false;
  std::array<char, 200> reason_{};
};

class PngDecoder : public ImageDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) : stream_(bytes) {
    stream_.run([&] {
      // Text and colour profiles change no pixel, and may inflate to any size.
      png_set_keep_unknown_chunks(stream_.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(stream_.png, stream_.info);
    });
  }

  int64_t height() const override { return png_get_image_height(stream_.png, stream_.info); }
  int64_t width() const override { return png_get_image_width(stream_.png, stream_.info); }

  /// Decodes the whole image, so that damage is found wherever the crop is.
  Pixels decode(Interval rows, Interval columns, int /*reduction*/,
                std::vector<uint8_t>& buffer) override {
    stream_.run([&] {
      png_set_expand(stream_.png);
      png_set_strip_16(stream_.png);
      png_set_gray_to_rgb(stream_.png);
      // Alpha, where there is any, takes the filler's place.
      png_set_filler(stream_.png, 0, PNG_FILLER_AFTER);
    });
    const int64_t row_bytes = width() * Pixels::pixel_bytes;
    const uint8_t* data = read_rows(row_bytes, buffer);
    return {.data = data + (rows.begin * row_bytes) + (columns.begin * Pixels::pixel_bytes),
            .row_bytes = row_bytes};
  }

  LabelMap decode_labels() {
    if (png_get_channels(stream_.png, stream_.info) != 1 ||
        png_get_bit_depth(stream_.png, stream_.info) > 8) {
      throw BrokenImage("is not a map of labels; save it as a grey or palette PNG of 8 bits");
    }
    stream_.run([&] { png_set_packing(stream_.png); });
    LabelMap labels{.height = height(), .width = width()};
    read_rows(labels.width, labels.values);
    return labels;
  }

 private:
  const uint8_t* read_rows(int64_t row_bytes, std::vector<uint8_t>& buffer) {
    const int64_t rows = height();
    uint8_t* data = room_in(buffer, rows * row_bytes);
    stream_.run([&] {
      const int passes = png_set_interlace_handling(stream_.png);
      png_read_update_info(stream_.png, stream_.info);
      if (png_get_rowbytes(stream_.png, stream_.info) != static_cast<size_t>(row_bytes)) {
        png_error(stream_.png, "unexpected size of a row");
      }
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < rows; ++y) {
          png_read_row(stream_.png, data + (y * row_bytes), nullptr);
        }
      }
    });
    return data;
  }

  PngStream stream_;
};

}  // namespace

std::unique_ptr<ImageDecoder> open_png(std::string_view bytes) {
  return std::make_unique<PngDecoder>(bytes);
}

LabelMap decode_label_map(std::string_view bytes, int64_t max_pixels) {
  PngDecoder image(bytes);
  check_pixel_count(image, max_pixels);
  return image.decode_labels();
}

}  // namespace composer::detail
