#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/core/model.h>
#include <composer/nn/slot.h>

namespace composer::detail {

/// While it lives, shows each call of a model's slots to an observer. They are not fused meanwhile.
class SlotWatch {
 public:
  /// `path` is the layer's name in the model. A layer is seen after its children.
  using Observer = std::function<void(const std::string& path, const at::Tensor& input,
                                      const at::Tensor& output)>;
  using Filter = std::function<bool(const std::string& path, const torch::nn::Module& layer)>;

  SlotWatch(std::shared_ptr<Model> model, const Observer& observe, const Filter& wanted = {});
  ~SlotWatch();
  SlotWatch(const SlotWatch&) = delete;
  SlotWatch& operator=(const SlotWatch&) = delete;

 private:
  // These own the slots, whatever surgery does meanwhile.
  std::shared_ptr<Model> model_;
  std::vector<std::shared_ptr<torch::nn::Module>> modules_;

  std::vector<std::pair<nn::Slot*, nn::Slot::Interception>> interceptions_;
};

}  // namespace composer::detail
