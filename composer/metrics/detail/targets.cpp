#include <composer/metrics/detail/targets.h>

#include <cstdint>
#include <span>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/device_errors.h>

namespace composer::detail {
namespace {

// Left alone, [N] and [N, 1] would broadcast to [N, N].
bool is_column_of(at::IntArrayRef column, at::IntArrayRef row) {
  return column.size() == 2 && column[1] == 1 && row.equals(column.slice(0, 1));
}

// Undefined if the shapes differ by more than a column against a row.
at::Tensor in_shape(const at::Tensor& tensor, at::IntArrayRef shape) {
  if (tensor.sizes() == shape) return tensor;
  if (is_column_of(tensor.sizes(), shape) || is_column_of(shape, tensor.sizes())) {
    return tensor.reshape(shape);
  }
  return {};
}

// Reading the CPU's memory waits for nothing, and is quicker than a call to ATen.
bool check_indices_on_cpu(const at::Tensor& indices, int64_t num_classes) {
  const at::Tensor packed = indices.contiguous();
  bool all_count = true;
  for (const int64_t label : std::span(packed.const_data_ptr<int64_t>(), packed.numel())) {
    if (label >= num_classes) {
      throw Error(
          "the label {} is out of range for a model with {} classes; raise num_classes, or count "
          "labels from 0",
          label, num_classes);
    }
    all_count &= label >= 0;
  }
  return all_count;
}

}  // namespace

Labels fit_labels(const at::Tensor& labels, const at::Tensor& logits) {
  if (logits.dim() < 2 || logits.size(1) == 0) {
    throw Error("logits need the shape [samples, classes, ...], but the model gave {}",
                logits.sizes());
  }
  at::DimVector index_shape(logits.sizes());
  index_shape.erase(index_shape.begin() + 1);
  const bool probabilities = labels.is_floating_point();
  at::Tensor values = in_shape(labels, probabilities ? logits.sizes() : index_shape);
  if (!values.defined()) {
    throw Error(
        "{} labels of shape {} do not fit logits of shape {}; give integer class indices of shape "
        "{}, or floating-point probabilities shaped like the logits",
        probabilities ? "floating-point" : "integer", labels.sizes(), logits.sizes(),
        at::IntArrayRef(index_shape));
  }
  if (probabilities) return {values};
  if (values.scalar_type() != at::kLong) values = values.to(at::kLong);
  const int64_t classes = logits.size(1);
  if (!values.is_cpu()) {
    check_on_device(values, {"class label", classes,
                             [=](const at::Tensor& some) { check_indices_on_cpu(some, classes); }});
  } else if (check_indices_on_cpu(values, classes)) {
    return {values};
  }
  return {values.clamp(Labels::ignored, classes - 1), /*all_count=*/false};
}

at::Tensor wanted_probabilities(ClassTargets targets, const at::Tensor& logits) {
  targets.labels = fit_labels(targets.labels, logits).values;
  for (ClassTargets::Mixed& other : targets.mixed) {
    other.labels = fit_labels(other.labels, logits).values;
  }
  return targets.dense(logits.size(1)).to(logits.scalar_type());
}

at::Tensor fit_targets(const at::Tensor& targets, const at::Tensor& predictions) {
  const at::Tensor fitted = in_shape(targets, predictions.sizes());
  if (!fitted.defined()) {
    throw Error(
        "targets of shape {} do not fit predictions of shape {}; give the model one output for "
        "each target",
        targets.sizes(), predictions.sizes());
  }
  return fitted.to(predictions.scalar_type());
}

}  // namespace composer::detail
