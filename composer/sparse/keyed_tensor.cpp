#include <composer/sparse/keyed_tensor.h>

#include <numeric>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/sparse/detail/keys.h>

namespace composer {

KeyedTensor::KeyedTensor(std::vector<std::string> keys, std::span<const int64_t> length_per_key,
                         at::Tensor values)
    : keys_(std::move(keys)), offset_per_key_{0}, values_(std::move(values)) {
  if (length_per_key.size() != keys_.size()) {
    throw Error("a keyed tensor has {} keys, but {} lengths; give one for each", keys_.size(),
                length_per_key.size());
  }
  for (const int64_t length : length_per_key) {
    if (length < 0) throw Error("a keyed tensor's lengths must be at least 0, not {}", length);
    offset_per_key_.push_back(offset_per_key_.back() + length);
  }
  if (values_.dim() != 2 || values_.size(1) != offset_per_key_.back()) {
    throw Error("a keyed tensor's lengths need values of [samples, {}], but they are {}",
                offset_per_key_.back(), values_.sizes());
  }
}

KeyedTensor KeyedTensor::from_dict(const Features<at::Tensor>& features) {
  if (features.empty()) return {{}, {}, at::empty({0, 0}, at::kFloat)};
  std::vector<std::string> keys;
  std::vector<int64_t> widths;
  std::vector<at::Tensor> parts;
  for (const auto& [key, feature] : features) {
    if (feature.dim() != 1 && feature.dim() != 2) {
      throw Error("the feature '{}' is {}, but must be [samples] or [samples, width]", key,
                  feature.sizes());
    }
    keys.push_back(key);
    detail::check_named_once(keys, key);
    parts.push_back(feature.dim() == 1 ? feature.unsqueeze(1) : feature);
    widths.push_back(parts.back().size(1));
    detail::check_same_samples(key, feature.size(0), keys[0], parts[0].size(0));
  }
  return {keys, widths, detail::join_features(keys, parts, 1)};
}

std::vector<int64_t> KeyedTensor::length_per_key() const {
  std::vector<int64_t> lengths(keys_.size());
  std::adjacent_difference(offset_per_key_.begin() + 1, offset_per_key_.end(), lengths.begin());
  return lengths;
}

at::Tensor KeyedTensor::columns_of(size_t index) const {
  return values_.slice(1, offset_per_key_[index], offset_per_key_[index + 1]);
}

at::Tensor KeyedTensor::operator[](std::string_view key) const {
  return columns_of(detail::index_of_key(keys_, key));
}

Features<at::Tensor> KeyedTensor::to_dict() const {
  Features<at::Tensor> features;
  for (size_t i = 0; i < keys_.size(); ++i) features.emplace_back(keys_[i], columns_of(i));
  return features;
}

KeyedTensor KeyedTensor::with_values(at::Tensor values) const {
  return {keys_, length_per_key(), std::move(values)};
}

std::vector<at::Tensor> KeyedTensor::regroup(std::span<const KeyedTensor> tensors,
                                             const std::vector<std::vector<std::string>>& groups) {
  std::vector<std::string> keys;
  std::vector<at::Tensor> features;
  for (const KeyedTensor& tensor : tensors) {
    for (const auto& [key, feature] : tensor.to_dict()) {
      keys.push_back(key);
      features.push_back(feature);
    }
  }
  std::vector<at::Tensor> matrices;
  for (const std::vector<std::string>& group : groups) {
    if (group.empty()) throw Error("a group of features is empty; name at least one in each");
    std::vector<at::Tensor> members;
    for (const std::string& key : group) {
      detail::check_named_once(keys, key);
      members.push_back(features[detail::index_of_key(keys, key)]);
      detail::check_same_samples(key, members.back().size(0), group[0], members[0].size(0));
    }
    matrices.push_back(detail::join_features(group, members, 1));
  }
  return matrices;
}

}  // namespace composer
