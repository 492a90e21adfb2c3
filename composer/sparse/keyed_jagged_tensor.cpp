#include <composer/sparse/keyed_jagged_tensor.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/sparse/conversions.h>
#include <composer/sparse/detail/indices.h>
#include <composer/sparse/detail/keys.h>

namespace composer {
namespace {

at::Tensor flat_values(std::string_view key, const at::Tensor& values) {
  if (values.dim() == 1 || (values.dim() == 2 && values.size(1) == 1)) return values.flatten();
  throw Error(
      "each value of the feature '{}' has the shape {}, but must be one number; for several ids "
      "in a sample, give a sparse or jagged tensor",
      key, values.sizes().slice(1));
}

void check_weighted_alike(const at::Tensor& first, const at::Tensor& other) {
  if (other.defined() != first.defined()) {
    throw Error("cannot join features with weights to those without; give all or none weights");
  }
}

void check_same_kind(const KeyedJaggedTensor& first, const KeyedJaggedTensor& other) {
  check_weighted_alike(first.weights(), other.weights());
  if (other.values().is_floating_point() != first.values().is_floating_point()) {
    throw Error("cannot join features of integers to those of floats; convert one of them");
  }
}

at::Tensor join(const std::vector<at::Tensor>& parts) {
  if (parts.empty()) return {};
  return parts.size() == 1 ? parts[0] : at::cat(parts);
}

}  // namespace

KeyedJaggedTensor::KeyedJaggedTensor()
    : rows_(at::empty({0}, at::kInt), at::empty({0}, at::kLong)) {}

KeyedJaggedTensor::KeyedJaggedTensor(std::vector<std::string> keys, at::Tensor values,
                                     const at::Tensor& lengths, at::Tensor weights)
    : KeyedJaggedTensor(std::move(keys), {std::move(values), lengths, std::move(weights)}) {}

KeyedJaggedTensor::KeyedJaggedTensor(std::vector<std::string> keys, JaggedTensor rows)
    : keys_(std::move(keys)), rows_(std::move(rows)) {
  if (values().dim() != 1) {
    throw Error("the values of a keyed jagged tensor must be a vector, not {}", values().sizes());
  }
  if (stride() * std::ssize(keys_) != rows_.rows()) {
    throw Error("a keyed jagged tensor has {} lengths for {} keys; give each key one a sample",
                rows_.rows(), keys_.size());
  }
}

KeyedJaggedTensor KeyedJaggedTensor::from_jt_dict(const Features<JaggedTensor>& features) {
  if (features.empty()) return {};
  std::vector<std::string> keys;
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> lengths;
  std::vector<at::Tensor> weights;
  for (const auto& [key, feature] : features) {
    detail::check_same_samples(key, feature.rows(), features[0].first, features[0].second.rows());
    keys.push_back(key);
    detail::check_named_once(keys, key);
    values.push_back(flat_values(key, feature.values()));
    lengths.push_back(feature.lengths());
    check_weighted_alike(features[0].second.weights(), feature.weights());
    if (feature.weights().defined()) weights.push_back(feature.weights());
  }
  return {keys, detail::join_features(keys, values, 0), at::cat(lengths), join(weights)};
}

KeyedJaggedTensor KeyedJaggedTensor::from_dict(const Features<at::Tensor>& features) {
  Features<JaggedTensor> jagged;
  for (const auto& [key, feature] : features) {
    try {
      jagged.emplace_back(key, to_jagged(feature));
    } catch (const Error& error) {
      throw Error("the feature '{}': {}", key, error.what());
    }
  }
  return from_jt_dict(jagged);
}

KeyedJaggedTensor KeyedJaggedTensor::concat(std::span<const KeyedJaggedTensor> parts) {
  std::vector<std::string> keys;
  std::vector<Run> runs;
  for (const KeyedJaggedTensor& part : parts) {
    if (part.keys_.empty()) continue;
    // A lookup by key would see only the first part.
    const auto shared = std::ranges::find_first_of(part.keys_, keys);
    if (shared != part.keys_.end()) {
      throw Error("two parts have the key '{}'; to append their samples, use concat_samples",
                  *shared);
    }
    runs.push_back({&part, 0, part.rows_.rows()});
    keys.insert(keys.end(), part.keys_.begin(), part.keys_.end());
    detail::check_same_samples(part.keys_[0], part.stride(), keys[0], runs[0].from->stride());
    check_same_kind(*runs[0].from, part);
  }
  return runs.empty() ? KeyedJaggedTensor() : runs[0].from->joined(std::move(keys), runs);
}

KeyedJaggedTensor KeyedJaggedTensor::concat_samples(std::span<const KeyedJaggedTensor> parts) {
  if (parts.empty()) return {};
  const KeyedJaggedTensor& first = parts[0];
  for (const KeyedJaggedTensor& part : parts) {
    if (part.keys_ != first.keys_) {
      throw Error("cannot join samples with the keys {} to those with {}; permute one of them",
                  part.keys_, first.keys_);
    }
    check_same_kind(first, part);
  }
  std::vector<Run> runs;
  for (int64_t key = 0; key < std::ssize(first.keys_); ++key) {
    for (const KeyedJaggedTensor& part : parts) {
      runs.push_back({&part, key * part.stride(), (key + 1) * part.stride()});
    }
  }
  return first.joined(first.keys_, std::move(runs));
}

int64_t KeyedJaggedTensor::stride() const {
  return keys_.empty() ? 0 : rows_.rows() / std::ssize(keys_);
}

std::vector<int64_t> KeyedJaggedTensor::offset_per_key() const {
  const auto starts = offsets().accessor<int64_t, 1>();
  std::vector<int64_t> firsts(keys_.size() + 1);
  for (int64_t key = 0; key < std::ssize(firsts); ++key) firsts[key] = starts[key * stride()];
  return firsts;
}

std::vector<int64_t> KeyedJaggedTensor::length_per_key() const {
  const std::vector<int64_t> firsts = offset_per_key();
  std::vector<int64_t> counts(keys_.size());
  std::adjacent_difference(firsts.begin() + 1, firsts.end(), counts.begin());
  return counts;
}

JaggedTensor KeyedJaggedTensor::rows_of(int64_t key_index) const {
  return rows_.slice(key_index * stride(), (key_index + 1) * stride());
}

JaggedTensor KeyedJaggedTensor::operator[](std::string_view key) const {
  return rows_of(static_cast<int64_t>(detail::index_of_key(keys_, key)));
}

Features<JaggedTensor> KeyedJaggedTensor::to_dict() const {
  Features<JaggedTensor> features;
  for (int64_t i = 0; i < std::ssize(keys_); ++i) features.emplace_back(keys_[i], rows_of(i));
  return features;
}

KeyedJaggedTensor KeyedJaggedTensor::permute(std::span<const int64_t> indices) const {
  std::vector<std::string> keys;
  std::vector<Run> runs;
  for (const int64_t index : indices) {
    if (index < 0 || index >= std::ssize(keys_)) {
      throw Error("cannot take key {} of {}; they count from 0", index, keys_.size());
    }
    keys.push_back(keys_[index]);
    runs.push_back({this, index * stride(), (index + 1) * stride()});
  }
  return joined(std::move(keys), std::move(runs));
}

std::vector<KeyedJaggedTensor> KeyedJaggedTensor::split(std::span<const int64_t> sizes) const {
  const auto is_count = [&](int64_t size) { return size >= 0 && size <= std::ssize(keys_); };
  if (!std::ranges::all_of(sizes, is_count) ||
      std::reduce(sizes.begin(), sizes.end()) != std::ssize(keys_)) {
    throw Error("cannot split {} keys into runs of {}; these must add up to that", keys_.size(),
                sizes);
  }
  std::vector<KeyedJaggedTensor> parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    const int64_t last = first + size;
    parts.push_back(joined({keys_.begin() + first, keys_.begin() + last},
                           {{this, first * stride(), last * stride()}}));
    first = last;
  }
  return parts;
}

KeyedJaggedTensor KeyedJaggedTensor::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > stride()) {
    throw Error("cannot take the samples in [{}, {}) out of {}", begin, end, stride());
  }
  std::vector<Run> runs;
  runs.reserve(keys_.size());
  for (int64_t key = 0; key < std::ssize(keys_); ++key) {
    runs.push_back({this, (key * stride()) + begin, (key * stride()) + end});
  }
  return joined(keys_, std::move(runs));
}

KeyedJaggedTensor KeyedJaggedTensor::select(const at::Tensor& indices) const {
  const at::Tensor samples = detail::plain_indices(indices, stride(), "sample");
  const at::Tensor firsts = at::arange(std::ssize(keys_), at::kLong) * stride();
  return {keys_, rows_.select((firsts.unsqueeze(1) + samples).flatten())};
}

KeyedJaggedTensor KeyedJaggedTensor::joined(std::vector<std::string> keys,
                                            std::vector<Run> runs) const {
  if (runs.empty()) runs.push_back({this, 0, 0});
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> lengths;
  std::vector<at::Tensor> weights;
  for (const auto& [from, begin, end] : runs) {
    const auto starts = from->offsets().accessor<int64_t, 1>();
    values.push_back(from->values().slice(0, starts[begin], starts[end]));
    lengths.push_back(from->offsets().slice(0, begin, end + 1).diff());
    if (from->weights().defined()) {
      weights.push_back(from->weights().slice(0, starts[begin], starts[end]));
    }
  }
  return {std::move(keys), join(values), join(lengths), join(weights)};
}

}  // namespace composer
