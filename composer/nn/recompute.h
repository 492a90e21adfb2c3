// Activation checkpointing: a segment keeps only its input, and runs again in the backward pass.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/nn/slot.h>

namespace composer::nn {

/// A slot whose calls can be recomputed.
struct Segment {
  /// As in parameter names: `layer1.0`.
  std::string path;
  Slot* slot = nullptr;
};

/// The slots whose paths fit one of the shell patterns, in which `*` spans no dot, or without
/// patterns the marked ones, which may be none. They come in the order in which they were added.
/// Throws ConfigError if a pattern fits nothing, or one segment lies in another.
COMPOSER_API std::vector<Segment> find_segments(torch::nn::Module& network,
                                                const std::vector<std::string>& patterns = {});

/// Recomputes the slot's calls for as long as the result is held. The second run has the buffers,
/// random draws and autocast of the first, and leaves no trace. Differentiable once.
[[nodiscard]] COMPOSER_API std::shared_ptr<const Slot::Wrapper> recompute(Slot& slot);

}  // namespace composer::nn
