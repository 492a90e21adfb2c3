#include <composer/algorithms/detail/batch_fields.h>

#include <algorithm>
#include <variant>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

/// CUDA may make the host wait for a copy from memory that is not pinned.
at::Tensor on_device_of(const at::Tensor& like, const at::Tensor& indices) {
  const at::Tensor longs = indices.to(at::kLong);
  return upload(longs, like.device());
}

bool is_channels_last(const at::Tensor& tensor) {
  return tensor.suggest_memory_format() == at::MemoryFormat::ChannelsLast;
}

/// Their positions among the pixels of one image.
at::Tensor pixel_indices(at::IntArrayRef rows, at::IntArrayRef columns, int64_t width) {
  for (const int64_t column : columns) {
    if (column >= 0 && column < width) continue;
    throw Error("images that are {} wide have no column {}", width, column);
  }
  at::Tensor pixels = at::empty({std::ssize(rows) * std::ssize(columns)}, at::kLong);
  auto* next = pixels.mutable_data_ptr<int64_t>();
  for (const int64_t row : rows) {
    for (const int64_t column : columns) *next++ = (row * width) + column;
  }
  return pixels;
}

}  // namespace

void require_image(at::IntArrayRef sample, std::string_view who) {
  if (sample.size() == 3 && sample[1] > 0 && sample[2] > 0) return;
  throw ConfigError(
      "{} needs images [channels, height, width], but each input has the shape {}; give it "
      "images, or remove the algorithm",
      who, sample);
}

bool is_first_input(FieldKey key) { return key.position == 0 || key.name == "input"; }

void require_image_data(const State& state, FieldKey key, std::string_view who) {
  if (!is_first_input(key)) return;
  const DataShape shape = state.train_data->shape();
  if (!shape.input.empty()) require_image(shape.input, who);
}

at::Tensor images_in(const Batch& batch, FieldKey key, std::string_view who) {
  const at::Tensor& images = batch[key];
  require_image(images.sizes().slice(1), who);
  return images;
}

const Batch::Value* find_field(const Batch& batch, FieldKey key) {
  if (!batch.contains(key)) return nullptr;
  if (key.position) return &batch.fields()[*key.position].value;
  return &std::ranges::find(batch.fields(), key.name, &Batch::Field::name)->value;
}

bool is_per_pixel(const Batch& batch, FieldKey key, const at::Tensor& images) {
  const Batch::Value* field = find_field(batch, key);
  if (field == nullptr || is_jagged(*field)) return false;
  const at::Tensor& data = data_of(*field);
  return data.dim() > 2 && data.size(-2) == images.size(-2) && data.size(-1) == images.size(-1);
}

Batch::Value changed_field(const Batch& batch, FieldKey key,
                           const std::function<at::Tensor(const at::Tensor&)>& change) {
  ClassTargets targets = batch.class_targets(key);
  targets.labels = change(targets.labels);
  if (std::holds_alternative<at::Tensor>(*find_field(batch, key))) return targets.labels;
  for (ClassTargets::Mixed& other : targets.mixed) other.labels = change(other.labels);
  return targets;
}

at::Tensor select_samples(const at::Tensor& samples, const at::Tensor& indices) {
  const at::Tensor rows = on_device_of(samples, indices);
  if (!is_channels_last(samples)) return samples.index_select(0, rows);
  return samples.movedim(1, -1).index_select(0, rows).movedim(-1, 1);
}

// One pass, along dimension 1, for which LibTorch has its quickest loop.
at::Tensor select_pixels(const at::Tensor& images, at::IntArrayRef rows, at::IntArrayRef columns) {
  const at::Tensor pixels = on_device_of(images, pixel_indices(rows, columns, images.size(-1)));
  at::DimVector shape(images.sizes().slice(0, images.dim() - 2));
  shape.append({std::ssize(rows), std::ssize(columns)});
  if (is_channels_last(images)) {
    return images.flatten(2).mT().index_select(1, pixels).mT().view(shape);
  }
  const at::Tensor planes = images.reshape({-1, images.size(-2) * images.size(-1)});
  return planes.index_select(1, pixels).view(shape);
}

}  // namespace composer::detail
