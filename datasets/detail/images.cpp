#include <composer/datasets/detail/images.h>

#include <composer/base/error.h>

namespace composer::detail {

void Images::add(const char* pixels, int64_t label, std::string_view file, int64_t position) {
  if (label < 0 || label >= num_classes) {
    throw DataError(
        "{}: sample {} has the label {}, but labels are 0 to {}; check that it is the right file",
        file, position, label, num_classes - 1);
  }
  samples.push_back({.pixels = pixels, .label = label});
}

void throw_truncated(std::string_view file, int64_t sample) {
  throw DataError("{} is truncated: it ends at sample {}; replace it with a whole copy", file,
                  sample);
}

}  // namespace composer::detail
