#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/core/data_shape.h>
#include <composer/nn/slot.h>

namespace composer::nn {

/// A module from one tensor to one tensor, whose children sit in slots:
///
///     struct Net : nn::Layer {
///       nn::Slot& fc = add_slot("fc", torch::nn::Linear(8, 2));
///       at::Tensor forward(const at::Tensor& x) override { return fc(x); }
///     };
class COMPOSER_API Layer : public torch::nn::Module {
 public:
  /// As a plugin, a layer is built for the shape of its input.
  static constexpr std::string_view kind = "layer";
  using Context = DataShape;

  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  virtual at::Tensor forward(const at::Tensor& input) = 0;
  /// What a slot calls. A layer that takes masks or further activations overrides it.
  virtual at::Tensor forward_with(const at::Tensor& input, const SideInputs& /*side*/) {
    return forward(input);
  }

  /// Registers the occupant as the child `name`. The slot lasts as long as this layer.
  Slot& add_slot(std::string name, AnyLayer occupant);
  /// This layer's own, in the order in which they were added.
  std::deque<Slot>& slots() { return slots_; }

  /// Whether this layer may use layouts and kernels that leave the mathematics unchanged.
  bool fast_paths() const { return fast_paths_; }
  virtual void set_fast_paths(bool enabled) { fast_paths_ = enabled; }

 private:
  std::deque<Slot> slots_;
  bool fast_paths_ = true;
};

/// Every slot of the network, parents first.
COMPOSER_API std::vector<Slot*> all_slots(torch::nn::Module& network);

/// Switches the fast paths of every Layer in the network. They start on.
COMPOSER_API void set_fast_paths(torch::nn::Module& network, bool enabled);

}  // namespace composer::nn
