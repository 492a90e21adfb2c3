// What the keyed tensors have in common.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer::detail {

/// The first place of `key`.
inline size_t index_of_key(std::span<const std::string> keys, std::string_view key) {
  const auto found = std::ranges::find(keys, key);
  if (found == keys.end()) {
    throw Error("there is no feature '{}'; the keys are: {}", key, fmt::join(keys, ", "));
  }
  return found - keys.begin();
}

inline void check_named_once(std::span<const std::string> keys, std::string_view key) {
  if (std::ranges::count(keys, key) > 1) {
    throw Error("several features are named '{}'; rename all but one", key);
  }
}

inline void check_same_samples(std::string_view key, int64_t samples, std::string_view first_key,
                               int64_t first_samples) {
  if (samples == first_samples) return;
  throw Error("the feature '{}' has {} samples and '{}' has {}; give each the same", key, samples,
              first_key, first_samples);
}

/// Concatenates the keys' tensors. Narrow types are widened, but integers never become floats, in
/// which large ids would be rounded.
inline at::Tensor join_features(std::span<const std::string> keys,
                                const std::vector<at::Tensor>& parts, int64_t dim) {
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].is_floating_point() == parts[0].is_floating_point()) continue;
    throw Error("the feature '{}' holds {} and '{}' holds {}; convert one, or keep them apart",
                keys[i], at::toString(parts[i].scalar_type()), keys[0],
                at::toString(parts[0].scalar_type()));
  }
  return at::cat(parts, dim);
}

}  // namespace composer::detail
