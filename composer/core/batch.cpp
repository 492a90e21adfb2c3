#include <composer/core/batch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/core/detail/batch_tensors.h>
#include <composer/sparse/detail/transfer.h>

namespace composer {
namespace {

/// What an empty dictionary of features becomes. It goes with any number of samples.
bool is_blank(const Batch::Field& field) {
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&field.value))
    return keyed->keys().empty();
  const auto* keyed = std::get_if<KeyedTensor>(&field.value);
  return keyed != nullptr && keyed->keys().empty() && keyed->values().size(0) == 0;
}

int64_t rows_of(const Batch::Field& field) {
  if (const auto* jagged = std::get_if<JaggedTensor>(&field.value)) return jagged->rows();
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&field.value)) return keyed->stride();
  const at::Tensor& data = detail::data_of(field.value);
  if (!data.defined() || data.dim() == 0) {
    throw Error("the batch field '{}' has no rows; its first dimension must count the samples",
                field.name);
  }
  return data.size(0);
}

/// `pick_jagged` takes either kind of jagged tensor, and `pick_rows` a row for each sample.
template <class PickJagged, class PickRows>
Batch::Value pick_samples(const Batch::Field& field, const PickJagged& pick_jagged,
                          const PickRows& pick_rows) {
  const Batch::Value& value = field.value;
  if (is_blank(field)) return value;
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) return pick_jagged(*jagged);
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&value)) return pick_jagged(*keyed);
  return detail::map_value(value, pick_rows);
}

/// Throws Error unless the field is of that kind.
template <class Kind>
const Kind& value_as(const Batch::Field& field, std::string_view kind) {
  if (const auto* value = std::get_if<Kind>(&field.value)) return *value;
  if (std::holds_alternative<ClassTargets>(field.value)) {
    throw Error(
        "an algorithm smooths or mixes the class labels in '{}', which this loss would ignore; "
        "read them with class_targets(), or remove the algorithm",
        field.name);
  }
  // In the order of Batch::Value.
  constexpr std::array readers{"[]", "jagged()", "keyed()", "keyed_jagged()"};
  throw Error("the batch field '{}' is not {}; read it with {}", field.name, kind,
              readers.at(field.value.index()));
}

}  // namespace

FieldKey::FieldKey(std::string_view text) : name(text) {
  int index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error == std::errc{} && end == text.end()) position = index;
}

const at::Tensor& detail::data_of(const Batch::Value& value) {
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) return jagged->values();
  if (const auto* keyed = std::get_if<KeyedTensor>(&value)) return keyed->values();
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&value)) return keyed->values();
  if (const auto* targets = std::get_if<ClassTargets>(&value)) return targets->labels;
  return std::get<at::Tensor>(value);
}

bool detail::is_jagged(const Batch::Value& value) {
  return std::holds_alternative<JaggedTensor>(value) ||
         std::holds_alternative<KeyedJaggedTensor>(value);
}

Batch::Batch(std::initializer_list<Field> fields) : fields_(fields) {
  for (const Field& other : fields_) {
    if (is_blank(other) || rows_of(other) == samples()) continue;
    throw Error("the batch field '{}' has {} rows and '{}' has {}; each needs one per sample",
                std::ranges::find_if_not(fields_, is_blank)->name, samples(), other.name,
                rows_of(other));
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
  return value_as<at::Tensor>(field(key), "dense");
}

const JaggedTensor& Batch::jagged(FieldKey key) const {
  return value_as<JaggedTensor>(field(key), "jagged");
}

const KeyedTensor& Batch::keyed(FieldKey key) const {
  return value_as<KeyedTensor>(field(key), "keyed");
}

const KeyedJaggedTensor& Batch::keyed_jagged(FieldKey key) const {
  return value_as<KeyedJaggedTensor>(field(key), "keyed and jagged");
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

int64_t Batch::samples() const {
  const auto first = std::ranges::find_if_not(fields_, is_blank);
  return first == fields_.end() ? 0 : rows_of(*first);
}

int64_t Batch::tokens() const {
  for (const auto& [name, value] : fields_) {
    if (name == "input_ids" || name == "ids" || name == "tgt.ids")
      return detail::data_of(value).numel();
  }
  return 0;
}

Batch Batch::slice(int64_t begin, int64_t end) const {
  end = std::min(end, samples());
  Batch part = *this;
  for (Field& own : part.fields_) {
    own.value = pick_samples(
        own, [&](const auto& jagged) { return jagged.slice(begin, end); },
        [&](const at::Tensor& data) { return data.slice(0, begin, end); });
  }
  return part;
}

Batch Batch::select(const at::Tensor& indices) const {
  Batch part = *this;
  for (Field& own : part.fields_) {
    own.value = pick_samples(
        own, [&](const auto& jagged) { return jagged.select(indices); },
        [&](const at::Tensor& data) { return data.index_select(0, indices.to(data.device())); });
  }
  return part;
}

Batch Batch::to(at::Device device) const {
  return detail::map_tensors(*this,
                             [&](const at::Tensor& data) { return detail::moved(data, device); });
}

Batch Batch::pinned() const { return detail::map_tensors(*this, detail::pinned); }

}  // namespace composer
