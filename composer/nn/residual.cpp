#include <composer/nn/residual.h>

#include <memory>
#include <span>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/nn/detail/fusion.h>
#include <composer/nn/detail/hook.h>
#include <composer/nn/layers.h>

namespace composer::nn {

ResidualBlock::ResidualBlock(bool relu, ResidualKind block_kind)
    : block_kind_(block_kind),
      activation_(relu ? add_slot("relu", std::make_shared<ReLU>())
                       : add_slot("identity", torch::nn::Identity())) {}

void ResidualBlock::add(std::string name, AnyLayer layer) {
  branch_.push_back(&add_slot(std::move(name), std::move(layer)));
}

void ResidualBlock::set_shortcut(std::string name, AnyLayer layer) {
  shortcut_ = &add_slot(std::move(name), std::move(layer));
}

at::Tensor ResidualBlock::forward(const at::Tensor& input) {
  if (branch_.empty()) throw ConfigError("a residual block has no branch; add a layer to it");
  if (gate_) composer::detail::note_hook(input);
  const Gating gating = gate_ ? gate_(input, is_training()) : Gating{};
  if (gating.skip) return activation_(shortcut(input));

  std::span<const Slot* const> chain = branch_;
  const at::Tensor x = detail::call_all_but_last(chain, input);
  const detail::Fusion last(chain);
  if (!gating.scale.defined()) return last.add_and_activate(x, shortcut(input), activation_);

  const at::Tensor branch = last(x);
  std::vector<int64_t> by_sample(branch.dim(), 1);
  by_sample[0] = -1;
  const at::Tensor scale = gating.scale.to(branch.scalar_type()).view(by_sample);
  return activation_((branch * scale) + shortcut(input));
}

at::Tensor ResidualBlock::shortcut(const at::Tensor& input) const {
  return shortcut_ != nullptr ? (*shortcut_)(input) : input;
}

}  // namespace composer::nn
