#include <composer/metrics/detail/task_labels.h>

#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/device_errors.h>

namespace composer::detail {
namespace {

/// A value outside [0, most], if there is one.
std::optional<float> stray_value(const at::Tensor& values, float most) {
  if (values.numel() == 0) return std::nullopt;
  const auto [lowest, highest] = at::aminmax(values);
  for (const float value : {lowest.item<float>(), highest.item<float>()}) {
    if (std::isnan(value)) return std::abs(value);
    if (value < 0 || value > most) return value;
  }
  return std::nullopt;
}

void judge_labels(const at::Tensor& labels) {
  if (const auto label = stray_value(labels, 1)) {
    throw DataError("a label is {}, but must lie from 0 to 1; turn ratings and counts into 0 or 1",
                    *label);
  }
}

void judge_weights(const at::Tensor& weights) {
  if (const auto weight = stray_value(weights, std::numeric_limits<float>::max())) {
    throw DataError("a sample's weight is {}; make it finite and at least 0", *weight);
  }
}

void check(const at::Tensor& values, std::string_view name, void (*judge)(const at::Tensor&)) {
  if (values.is_cpu()) return judge(values);
  check_on_device(values, {.name = name, .judge = judge});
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
  check(labels, "task label", judge_labels);
  if (!batch.contains("weights")) return {labels, labels.new_ones({labels.size(0)})};

  const at::Tensor weights = batch["weights"].to(at::kFloat);
  if (weights.dim() != 1) {
    throw DataError("the weights have shape {}; give each sample one", weights.sizes());
  }
  check(weights, "sample weight", judge_weights);
  return {labels, weights};
}

}  // namespace composer::detail
