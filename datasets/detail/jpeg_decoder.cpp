#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <span>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <composer/datasets/detail/image_formats.h>

namespace composer::detail {
namespace {

/// Encoders write about 10. Each costs a pass over the image, however few bytes it has.
constexpr int max_scans = 100;
/// Colour is interpolated from its neighbours, so the edge of a decoded region is not exact.
constexpr int64_t margin = 2;

/// libjpeg's state. The library reports an error by a call that must not return, and exceptions may
/// not cross C, so `run` turns a jump into one.
class Decompressor {
 public:
  Decompressor() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      // Pillow, too, reads on after any other warning.
      if (common->err->msg_code == JWRN_JPEG_EOF) fail(common);
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (of(common).has_too_many_scans()) fail(common);
    };
    run([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  ~Decompressor() { jpeg_destroy_decompress(&info); }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  /// Every call of libjpeg goes through this. Nothing within `calls` may have a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(way_out_) != 0) throw_error();  // NOLINT(modernize-avoid-setjmp-longjmp)
    calls();
  }

  jpeg_decompress_struct info{};

 private:
  static Decompressor& of(j_common_ptr common) {
    return *static_cast<Decompressor*>(common->client_data);
  }
  [[noreturn]] static void fail(j_common_ptr common) {
    std::longjmp(of(common).way_out_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  bool has_too_many_scans() const { return info.input_scan_number > max_scans; }

  [[noreturn]] void throw_error() {
    if (has_too_many_scans()) {
      throw BrokenImage("has more than the limit of {} progressive scans; save it again",
                        max_scans);
    }
    if (errors_.msg_code == JWRN_JPEG_EOF) throw_truncated_image();
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) {
      throw OutOfMemoryError("there is no memory to decode a JPEG; lower dataloader.num_workers");
    }
    std::array<char, JMSG_LENGTH_MAX> reason{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), reason.data());
    throw_damaged_image("JPEG", reason.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf way_out_{};
};

/// The inks are stored inverted, as Adobe's programs write them and as Pillow assumes.
void convert_cmyk(std::span<uint8_t> pixels) {
  for (size_t i = 0; i < pixels.size(); i += Pixels::pixel_bytes) {
    const int white = pixels[i + 3];
    for (uint8_t& ink : pixels.subspan(i, 3)) ink = ((ink * white) + 127) / 255;
  }
}

class JpegDecoder : public ImageDecoder {
 public:
  explicit JpegDecoder(std::string_view bytes) {
    jpeg_decompress_struct& info = jpeg_.info;
    jpeg_.run([&] {
      jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      jpeg_read_header(&info, TRUE);
    });
    if (info.data_precision != 8) {
      throw BrokenImage("is a {}-bit JPEG, which is not read; convert it to 8 bits",
                        info.data_precision);
    }
    // Decoding stops below the crop, and would not see that the file's end is missing.
    constexpr std::string_view end_of_image = "\xff\xd9";
    const std::string_view scans = bytes.substr(bytes.size() - info.src->bytes_in_buffer);
    if (scans.rfind(end_of_image) == std::string_view::npos) throw_truncated_image();
  }

  int64_t height() const override { return jpeg_.info.image_height; }
  int64_t width() const override { return jpeg_.info.image_width; }
  int max_reduction() const override { return DCTSIZE; }

  Pixels decode(Interval rows, Interval columns, int reduction,
                std::vector<uint8_t>& buffer) override {
    jpeg_decompress_struct& info = jpeg_.info;
    const bool is_cmyk = info.out_color_space == JCS_CMYK;
    if (!is_cmyk) info.out_color_space = JCS_EXT_RGBX;
    info.scale_num = 1;
    info.scale_denom = reduction;
    jpeg_.run([&] { jpeg_start_decompress(&info); });

    // libjpeg widens these to start at a block.
    JDIMENSION left = std::max<int64_t>(columns.begin - margin, 0);
    JDIMENSION count = std::min<int64_t>(columns.end + margin, info.output_width) - left;
    jpeg_.run([&] {
      jpeg_crop_scanline(&info, &left, &count);
      jpeg_skip_scanlines(&info, rows.begin);
    });

    const int64_t row_bytes = count * Pixels::pixel_bytes;
    uint8_t* data = room_in(buffer, rows.size() * row_bytes);
    std::vector<JSAMPROW> starts(rows.size());
    for (int64_t y = 0; y < rows.size(); ++y) starts[y] = data + (y * row_bytes);
    jpeg_.run([&] {
      for (int64_t y = 0; y < rows.size();) {
        y += jpeg_read_scanlines(&info, &starts[y], rows.size() - y);
      }
    });
    if (is_cmyk) convert_cmyk(std::span(data, rows.size() * row_bytes));
    return {.data = data + ((columns.begin - left) * Pixels::pixel_bytes), .row_bytes = row_bytes};
  }

 private:
  Decompressor jpeg_;
};

}  // namespace

std::unique_ptr<ImageDecoder> open_jpeg(std::string_view bytes) {
  return std::make_unique<JpegDecoder>(bytes);
}

}  // namespace composer::detail
