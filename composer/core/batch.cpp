#include <composer/core/batch.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer {
namespace {

int64_t rows_of(const Batch::Field& field) {
  if (const auto* jagged = std::get_if<JaggedTensor>(&field.value)) return jagged->rows();
  const at::Tensor& data = data_of(field.value);
  if (!data.defined() || data.dim() == 0) {
    throw Error("the batch field '{}' has no rows; its first dimension must count the samples",
                field.name);
  }
  return data.size(0);
}

template <class Change>
Batch::Value map_value(const Batch::Value& value, const Change& change) {
  if (const auto* dense = std::get_if<at::Tensor>(&value)) return change(*dense);
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) {
    return jagged->with_values(change(jagged->values()));
  }
  auto targets = std::get<ClassTargets>(value);
  targets.labels = change(targets.labels);
  for (ClassTargets::Mixed& other : targets.mixed) other.labels = change(other.labels);
  return targets;
}

}  // namespace

FieldKey::FieldKey(std::string_view text) : name(text) {
  int index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error == std::errc{} && end == text.end()) position = index;
}

const at::Tensor& data_of(const Batch::Value& value) {
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) return jagged->values();
  if (const auto* targets = std::get_if<ClassTargets>(&value)) return targets->labels;
  return std::get<at::Tensor>(value);
}

Batch::Batch(std::initializer_list<Field> fields) : fields_(fields) {
  for (const Field& other : fields_) {
    if (rows_of(other) != samples()) {
      throw Error("the batch field '{}' has {} rows and '{}' has {}; each needs one per sample",
                  fields_.front().name, samples(), other.name, rows_of(other));
    }
  }
}

std::optional<size_t> Batch::find(FieldKey key) const {
  const auto index = key.position
                         ? *key.position
                         : std::ranges::find(fields_, key.name, &Field::name) - fields_.begin();
  if (index < 0 || index >= std::ssize(fields_)) return std::nullopt;
  return index;
}

const Batch::Field& Batch::field(FieldKey key) const {
  if (const auto index = find(key)) return fields_[*index];
  std::vector<std::string_view> names;
  names.reserve(fields_.size());
  for (const Field& present : fields_) names.emplace_back(present.name);
  throw Error("the batch has no field '{}'; its fields are, from position 0: {}",
              key.position ? std::to_string(*key.position) : std::string(key.name),
              fmt::join(names, ", "));
}

const at::Tensor& Batch::operator[](FieldKey key) const {
  const Field& found = field(key);
  if (const auto* dense = std::get_if<at::Tensor>(&found.value)) return *dense;
  if (std::holds_alternative<JaggedTensor>(found.value)) {
    throw Error("the batch field '{}' is jagged; read it with jagged()", found.name);
  }
  throw Error(
      "an algorithm smooths or mixes the class labels in '{}', which this loss would ignore; read "
      "them with class_targets(), or remove the algorithm",
      found.name);
}

const JaggedTensor& Batch::jagged(FieldKey key) const {
  const Field& found = field(key);
  if (const auto* rows = std::get_if<JaggedTensor>(&found.value)) return *rows;
  throw Error("the batch field '{}' is not jagged; read it with []", found.name);
}

ClassTargets Batch::class_targets(FieldKey key) const {
  if (const auto* targets = std::get_if<ClassTargets>(&field(key).value)) return *targets;
  return {.labels = (*this)[key]};
}

void Batch::set(FieldKey key, Value value) {
  if (key.position || contains(key)) {
    fields_[&field(key) - fields_.data()].value = std::move(value);
  } else {
    fields_.push_back({std::string(key.name), std::move(value)});
  }
}

int64_t Batch::samples() const { return fields_.empty() ? 0 : rows_of(fields_.front()); }

int64_t Batch::tokens() const {
  for (const auto& [name, value] : fields_) {
    if (name == "input_ids" || name == "ids" || name == "tgt.ids") return data_of(value).numel();
  }
  return 0;
}

Batch Batch::slice(int64_t begin, int64_t end) const {
  Batch part = *this;
  for (auto& [name, value] : part.fields_) {
    if (const auto* rows = std::get_if<JaggedTensor>(&value)) {
      value = rows->slice(begin, end);
    } else {
      value = map_value(value, [&](const at::Tensor& data) { return data.slice(0, begin, end); });
    }
  }
  return part;
}

Batch Batch::select(const at::Tensor& indices) const {
  for (const auto& [name, value] : fields_) {
    if (std::holds_alternative<JaggedTensor>(value)) {
      throw Error("the batch field '{}' is jagged, so its samples cannot be picked out", name);
    }
  }
  return map([&](const at::Tensor& data) { return data.index({indices.to(data.device())}); });
}

Batch Batch::map(const std::function<at::Tensor(const at::Tensor&)>& change) const {
  Batch changed = *this;
  for (auto& [name, value] : changed.fields_) value = map_value(value, change);
  return changed;
}

Batch Batch::to(at::Device device) const {
  return map([&](const at::Tensor& data) {
    if (data.device() == device) return data;
    return data.to(device, data.scalar_type(), /*non_blocking=*/!device.is_cpu());
  });
}

Batch Batch::pinned() const {
  return map([](const at::Tensor& data) { return data.is_cpu() ? data.pin_memory() : data; });
}

}  // namespace composer
