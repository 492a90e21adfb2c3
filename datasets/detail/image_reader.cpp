#include <composer/datasets/detail/image_reader.h>

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/datasets/detail/resample.h>

namespace composer::detail {
namespace {

constexpr int64_t max_image_file_bytes = 512'000'000;

template <class Read>
auto naming(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const BrokenImage& fault) {
    throw BrokenImage("{} {}", path, fault.what());
  }
}

/// The largest that still leaves a pixel for each one of the result.
int reduction_for(const Crop& crop, int most) {
  const double step = std::min(crop.rows.step(), crop.columns.step());
  int reduction = 1;
  while (reduction < most && 2 * reduction <= step) reduction *= 2;
  return reduction;
}

}  // namespace

std::string_view ImageReader::read(const std::string& path) {
  const auto failure = [&] { return DataError("cannot read {}: {}", path, system_reason()); };
  // Without blocking, in case it is a pipe.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file) {
    if (errno == ENOENT && ::lstat(path.c_str(), &status) == 0) {
      throw BrokenImage("is a link to nothing; repair or remove it");
    }
    throw failure();
  }
  if (::fstat(file.get(), &status) != 0) throw failure();
  if (status.st_size > max_image_file_bytes) {
    throw BrokenImage("is larger than the limit of {}; shrink it",
                      ByteSize{max_image_file_bytes}.to_string());
  }
  if (std::ssize(file_) < status.st_size) file_.resize(status.st_size);
  int64_t filled = 0;
  while (filled < status.st_size) {
    const int64_t count = ::read(file.get(), &file_[filled], status.st_size - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw failure();
    filled += std::max<int64_t>(count, 0);
  }
  return std::string_view(file_).substr(0, filled);
}

void ImageReader::draw(const std::string& path, const ChooseCrop& choose, const Canvas& canvas) {
  naming(path, [&] {
    const auto image = ImageDecoder::open(read(path), options_.max_pixels);
    draw(*image, choose(image->height(), image->width()), canvas);
  });
}

void ImageReader::draw(ImageDecoder& image, const Crop& crop, const Canvas& canvas) {
  const int reduction = reduction_for(crop, options_.reduced_decoding ? image.max_reduction() : 1);
  const Taps rows(crop.rows, canvas.size, reduction);
  const Taps columns(crop.columns, canvas.size, reduction);
  const Pixels pixels = image.decode(rows.source, columns.source, reduction, pixels_);

  const bool is_padded = rows.outputs() < canvas.size || columns.outputs() < canvas.size;
  const int64_t corner = (crop.rows.covered(canvas.size).begin * canvas.size) +
                         crop.columns.covered(canvas.size).begin;
  Planes planes{.row_stride = canvas.size};
  for (int channel = 0; channel < 3; ++channel) {
    const float deviation = canvas.normalisation.deviation[channel];
    const float scale = planes.scale[channel] = 1 / (255 * deviation);
    const float shift = planes.shift[channel] = -canvas.normalisation.mean[channel] / deviation;
    planes.first[channel] = canvas.plane(channel) + corner;
    if (is_padded) {
      std::fill(canvas.plane(channel), canvas.plane(channel + 1),
                (canvas.padding[channel] * scale) + shift);
    }
  }
  resample(pixels, rows, columns, planes);
}

LabelMap ImageReader::read_labels(const std::string& path) {
  return naming(path, [&] { return decode_label_map(read(path), options_.max_pixels); });
}

void ImageReader::check_format(const std::string& path) {
  naming(path, [&] { check_decodable(read(path)); });
}

}  // namespace composer::detail
