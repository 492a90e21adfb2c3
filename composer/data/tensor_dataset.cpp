#include <composer/data/tensor_dataset.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/core/detail/batch_tensors.h>
#include <composer/data/detail/epoch_order.h>

namespace composer {

TensorDataset::TensorDataset(Batch samples, Sampling sampling)
    : Dataset(sampling), samples_(std::move(samples)) {
  if (samples_.samples() == 0) throw ConfigError("a TensorDataset needs at least one sample");
  samples_ = detail::map_tensors(samples_, [](const at::Tensor& data) { return data.detach(); });
}

std::shared_ptr<TensorDataset> TensorDataset::make(const at::Tensor& inputs,
                                                   const at::Tensor& targets, Sampling sampling) {
  const bool labels = targets.defined() && !targets.is_floating_point();
  return std::make_shared<TensorDataset>(
      Batch{{"input", inputs}, {"target", labels ? targets.to(at::kLong) : targets}}, sampling);
}

DataShape TensorDataset::shape() const {
  DataShape shape;
  if (const Batch::Value& first = samples_.fields().front().value; !detail::is_jagged(first)) {
    shape.input = detail::data_of(first).sizes().slice(1).vec();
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
  const at::Device device = detail::data_of(samples_.fields().front().value).device();
  const auto is_dense_there = [&](const Batch::Field& field) {
    return !detail::is_jagged(field.value) && detail::data_of(field.value).device() == device;
  };
  if (!device.is_cpu() && std::ranges::all_of(samples_.fields(), is_dense_there)) {
    const int64_t count = samples_.samples();
    for (const int64_t index : indices) {
      if (index < 0 || index >= count) throw Error("there is no sample {} among {}", index, count);
    }
    return samples_.select(detail::rows_on(device, indices, count));
  }
  const at::Tensor rows = at::empty({std::ssize(indices)}, at::kLong);
  std::ranges::copy(indices, rows.mutable_data_ptr<int64_t>());
  return samples_.select(rows);
}

}  // namespace composer
