#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn {

/// Lets an algorithm choose among blocks. The first two are ResNet's, of two and three
/// convolutions.
enum class ResidualKind : uint8_t { basic, bottleneck, other };

/// What becomes of a block's branch in one call.
struct Gating {
  /// The branch is not computed, and counts as zero.
  bool skip = false;
  /// If defined, multiplies the branch: one number, or one for each sample.
  at::Tensor scale;
};

/// relu(branch(x) + shortcut(x)). Each norm fuses with the addition and the ReLU that follow it.
class COMPOSER_API ResidualBlock : public Layer {
 public:
  using Gate = std::function<Gating(const at::Tensor& input, bool training)>;

  /// Without `relu`, the sum is the output.
  explicit ResidualBlock(bool relu = true, ResidualKind block_kind = ResidualKind::other);

  /// Appends to the branch, which needs at least one layer.
  void add(std::string name, AnyLayer layer);
  /// Without one, the shortcut is the input itself.
  void set_shortcut(std::string name, AnyLayer layer);
  /// Replaces any earlier gate.
  void set_gate(Gate gate) { gate_ = std::move(gate); }

  ResidualKind block_kind() const { return block_kind_; }

  at::Tensor forward(const at::Tensor& input) override;

 private:
  at::Tensor shortcut(const at::Tensor& input) const;

  ResidualKind block_kind_;
  const Slot& activation_;
  std::vector<const Slot*> branch_;
  const Slot* shortcut_ = nullptr;
  Gate gate_;
};

}  // namespace composer::nn
