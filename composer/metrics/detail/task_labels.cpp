#include <composer/metrics/detail/task_labels.h>

#include <cmath>
#include <limits>
#include <optional>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

/// A value outside [0, most], if there is one and finding it would not wait for a device.
std::optional<float> stray_value(const at::Tensor& values, float most) {
  if (!values.is_cpu() || values.numel() == 0) return std::nullopt;
  const auto [lowest, highest] = at::aminmax(values);
  for (const float value : {lowest.item<float>(), highest.item<float>()}) {
    if (std::isnan(value)) return std::abs(value);
    if (value < 0 || value > most) return value;
  }
  return std::nullopt;
}

}  // namespace

TaskLabels task_labels(const Batch& batch, const at::Tensor& logits) {
  if (!batch.contains("labels")) {
    throw DataError("the data has no labels; give it some, or use it only to predict");
  }
  const at::Tensor labels = batch["labels"].to(at::kFloat);
  if (labels.dim() != 2 || labels.sizes() != logits.sizes()) {
    throw DataError("the labels have shape {}, and the logits {}; give each task one column",
                    labels.sizes(), logits.sizes());
  }
  if (const auto label = stray_value(labels, 1)) {
    throw DataError("a label is {}, but must lie from 0 to 1; turn ratings and counts into 0 or 1",
                    *label);
  }
  if (!batch.contains("weights")) return {labels, labels.new_ones({labels.size(0)})};

  const at::Tensor weights = batch["weights"].to(at::kFloat);
  if (weights.dim() != 1) {
    throw DataError("the weights have shape {}; give each sample one", weights.sizes());
  }
  if (const auto weight = stray_value(weights, std::numeric_limits<float>::max())) {
    throw DataError("a sample's weight is {}; make it finite and at least 0", *weight);
  }
  return {labels, weights};
}

}  // namespace composer::detail
