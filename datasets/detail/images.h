#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace composer::detail {

/// Labelled images that stay in the buffers that their files were read into.
struct Images {
  struct Sample {
    /// One byte a value, as [channels, height, width].
    const char* pixels;
    int64_t label;
  };

  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t num_classes = 10;
  std::vector<Sample> samples;
  /// Keeps the pixels alive.
  std::vector<std::shared_ptr<const void>> buffers;

  int64_t image_bytes() const { return channels * height * width; }
  /// Adds the sample that is at `position` in `file`. Throws DataError if its label is no class.
  void add(const char* pixels, int64_t label, std::string_view file, int64_t position);
};

/// Throws the DataError for a file that ends before this sample does.
[[noreturn]] void throw_truncated(std::string_view file, int64_t sample);

}  // namespace composer::detail
