#include <composer/data/tensor_dataset.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer {
namespace {

Batch::Value detached(const Batch::Value& value) {
  const auto detach = [](const at::Tensor& data) { return data.detach(); };
  if (const auto* dense = std::get_if<at::Tensor>(&value)) return detach(*dense);
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) return jagged->map(detach);
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&value)) return keyed->map(detach);
  if (const auto* keyed = std::get_if<KeyedTensor>(&value)) {
    return keyed->with_values(detach(keyed->values()));
  }
  return value;
}

}  // namespace

TensorDataset::TensorDataset(Batch samples, Sampling sampling)
    : Dataset(sampling), samples_(std::move(samples)) {
  if (samples_.samples() == 0) throw ConfigError("a TensorDataset needs at least one sample");
  for (int i = 0; i < std::ssize(samples_.fields()); ++i) {
    samples_.set(i, detached(samples_.fields()[i].value));
  }
}

std::shared_ptr<TensorDataset> TensorDataset::make(const at::Tensor& inputs,
                                                   const at::Tensor& targets, Sampling sampling) {
  const bool labels = targets.defined() && !targets.is_floating_point();
  return std::make_shared<TensorDataset>(
      Batch{{"input", inputs}, {"target", labels ? targets.to(at::kLong) : targets}}, sampling);
}

DataShape TensorDataset::shape() const {
  DataShape shape;
  if (const Batch::Value& first = samples_.fields().front().value; !is_jagged(first)) {
    shape.input = data_of(first).sizes().slice(1).vec();
  }
  if (!samples_.contains("target")) return shape;
  const at::Tensor& targets = samples_["target"];
  if (targets.is_floating_point()) {
    shape.num_targets = targets.numel() / targets.size(0);
  } else {
    shape.num_classes = targets.max().item<int64_t>() + 1;
  }
  return shape;
}

Batch TensorDataset::load(std::span<const int64_t> indices, RandomKey /*key*/) const {
  const at::Tensor rows = at::empty({std::ssize(indices)}, at::kLong);
  std::ranges::copy(indices, rows.mutable_data_ptr<int64_t>());
  return samples_.select(rows);
}

}  // namespace composer
