#include <composer/algorithms/detail/batch_fields.h>

#include <algorithm>
#include <variant>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer::detail {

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
  if (field == nullptr || std::holds_alternative<JaggedTensor>(*field)) return false;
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

}  // namespace composer::detail
