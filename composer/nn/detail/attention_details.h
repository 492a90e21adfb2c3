#pragma once

#include <any>

#include <ATen/core/Tensor.h>

#include <composer/nn/key_value_cache.h>
#include <composer/nn/side_inputs.h>

namespace composer::nn::detail {

/// The `details` of a transformer layer's side inputs. An encoder's output is the one activation.
struct AttentionDetails {
  /// Results of `visibility`: among the tokens, and from them to the encoder's.
  at::Tensor visible;
  at::Tensor visible_memory;
  KeyValueCache* cache = nullptr;
};

/// With none, every token is visible and nothing is cached.
inline AttentionDetails attention_details(const SideInputs& side) {
  const auto* details = std::any_cast<AttentionDetails>(&side.details);
  return details != nullptr ? *details : AttentionDetails{};
}

}  // namespace composer::nn::detail
