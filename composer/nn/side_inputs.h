#pragma once

#include <any>
#include <vector>

#include <ATen/core/Tensor.h>

namespace composer::nn {

/// What a layer is given beside its input. Copies are cheap.
struct SideInputs {
  /// Those that gradients may flow back to, such as an encoder's output.
  std::vector<at::Tensor> activations;
  /// Anything else, such as masks.
  std::any details;
};

}  // namespace composer::nn
