#include <composer/datasets/synthetic_samples.h>

#include <algorithm>

#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t max_classes = int64_t{1} << 31;

bool is_positive(const std::vector<int64_t>& shape) {
  return std::ranges::all_of(shape, [](int64_t size) { return size > 0; });
}

}  // namespace

void check_synthetic_inputs(const SyntheticSamples& samples) {
  if (samples.size < 1) {
    throw ConfigError("the dataset's size is {}; it must be at least 1", samples.size);
  }
  if (samples.data_shape.empty() || !is_positive(samples.data_shape)) {
    throw ConfigError("data_shape is {}; give one or more sizes of at least 1", samples.data_shape);
  }
}

void check_synthetic_labels(const SyntheticSamples& samples) {
  if (!is_positive(samples.label_shape)) {
    throw ConfigError("label_shape is {}; each size must be at least 1", samples.label_shape);
  }
  if (samples.label_type == SyntheticLabelType::regression) {
    if (samples.num_classes) {
      throw ConfigError("label_type regression has no classes; remove num_classes");
    }
    return;
  }
  if (!samples.num_classes) {
    throw ConfigError("label_type {} needs num_classes", name_of(samples.label_type));
  }
  if (*samples.num_classes < 1 || *samples.num_classes > max_classes) {
    throw ConfigError("num_classes is {}; it must be from 1 to {}", *samples.num_classes,
                      max_classes);
  }
  if (samples.data_type == SyntheticDataType::separable &&
      std::ranges::any_of(samples.label_shape, [](int64_t labels) { return labels > 1; })) {
    throw ConfigError("separable data has one class a sample, but label_shape is {}; remove it",
                      samples.label_shape);
  }
}

void check_synthetic_format(const SyntheticSamples& samples, PoolFormat format) {
  const bool is_2d = format == PoolFormat::channels_last;
  if (!is_2d && format != PoolFormat::channels_last_3d) return;
  if (samples.data_shape.size() == (is_2d ? 3 : 4)) return;
  throw ConfigError(
      "the memory format {} needs samples of shape [channels, {}height, width], but these are {}; "
      "use {}",
      name_of(format), is_2d ? "" : "depth, ", samples.data_shape,
      samples.data_shape.size() == 3 ? "channels_last or contiguous_format" : "contiguous_format");
}

}  // namespace composer::detail
