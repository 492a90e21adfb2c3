#pragma once

#include <iterator>
#include <variant>

#include <composer/core/batch.h>

namespace composer::detail {

/// The field with each of its tensors changed.
template <class Change>
Batch::Value map_value(const Batch::Value& value, const Change& change) {
  if (const auto* dense = std::get_if<at::Tensor>(&value)) return change(*dense);
  if (const auto* jagged = std::get_if<JaggedTensor>(&value)) return jagged->map(change);
  if (const auto* keyed = std::get_if<KeyedJaggedTensor>(&value)) return keyed->map(change);
  if (const auto* keyed = std::get_if<KeyedTensor>(&value)) {
    return keyed->with_values(change(keyed->values()));
  }
  auto targets = std::get<ClassTargets>(value);
  targets.labels = change(targets.labels);
  for (ClassTargets::Mixed& other : targets.mixed) other.labels = change(other.labels);
  return targets;
}

/// The same for every field.
template <class Change>
Batch map_tensors(Batch batch, const Change& change) {
  for (int i = 0; i < std::ssize(batch.fields()); ++i) {
    batch.set(i, map_value(batch.fields()[i].value, change));
  }
  return batch;
}

}  // namespace composer::detail
