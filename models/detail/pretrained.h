// Trained weights of a ResNet, from wherever they are to a network.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <torch/nn/module.h>

#include <composer/core/stateful.h>

namespace composer::detail {

struct Pretrained {
  /// Names the weights in messages.
  std::string origin;
  /// What their publisher calls the network, if that is known.
  std::string architecture;
  NamedTensors tensors;

  /// The outputs of the head `fc`, if there is one.
  std::optional<int64_t> classes() const;
  void drop_head();

  /// Fills all of the network, except a head that these weights lack. Throws DataError, and changes
  /// nothing, if they are of another architecture, or if other names or shapes differ.
  void load_into(torch::nn::Module& network, std::string_view network_architecture) const;
};

/// Reads what `source` names: torchvision's weights for `architecture`, a path, a URL or a model on
/// the Hugging Face hub, in that order. Errors offer `opt_out`, the flag that does without them.
Pretrained read_pretrained(const std::string& source, std::string_view architecture,
                           std::string_view opt_out);

}  // namespace composer::detail
