#pragma once

#include <string>

#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn::detail {

/// A layer whose forward pass is a TorchScript program, so that it can be exported with its code.
class COMPOSER_API ScriptedLayer : public Layer {
 public:
  /// The bytes of a file for `torch.jit.load`: the present weights, in evaluation mode.
  virtual std::string archive() = 0;
};

}  // namespace composer::nn::detail
