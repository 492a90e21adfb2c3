#include <composer/callbacks/detail/slot_watch.h>

#include <composer/nn/layer.h>

namespace composer::detail {

SlotWatch::SlotWatch(std::shared_ptr<Model> model, const Observer& observe, const Filter& wanted)
    : model_(std::move(model)), modules_(model_->network().modules(/*include_self=*/false)) {
  model_->network().apply([&](const std::string& prefix, torch::nn::Module& module) {
    auto* const layer = dynamic_cast<nn::Layer*>(&module);
    if (layer == nullptr) return;
    for (nn::Slot& slot : layer->slots()) {
      const std::string path = prefix.empty() ? slot.name() : prefix + "." + slot.name();
      if (wanted && !wanted(path, *slot.module())) continue;
      interceptions_.emplace_back(
          &slot, slot.intercept([=](const at::Tensor& input, const at::Tensor& output) {
            observe(path, input, output);
            return output;
          }));
    }
  });
}

SlotWatch::~SlotWatch() {
  for (const auto& [slot, interception] : interceptions_) slot->remove(interception);
}

}  // namespace composer::detail
