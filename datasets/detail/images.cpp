#include <composer/datasets/detail/images.h>

#include <composer/base/error.h>

namespace composer::detail {

int64_t checked_label(int64_t label, std::string_view file, int64_t sample) {
  if (label >= 0 && label < Images::num_classes) return label;
  throw DataError(
      "{}: sample {} has the label {}, but labels are 0 to {}; check that it is the right file",
      file, sample, label, Images::num_classes - 1);
}

void throw_truncated(std::string_view file, int64_t sample) {
  throw DataError("{} is truncated: it ends at sample {}; replace it with a whole copy", file,
                  sample);
}

}  // namespace composer::detail
