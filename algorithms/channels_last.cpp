#include <composer/algorithms/channels_last.h>

#include <composer/core/state.h>

namespace composer {

void apply_channels_last(torch::nn::Module& network) {
  for (const auto& tensors : {network.parameters(), network.buffers()}) {
    for (const at::Tensor& tensor : tensors) {
      if (!tensor.defined() || tensor.dim() != 4) continue;
      tensor.set_data(tensor.detach().clone(at::MemoryFormat::ChannelsLast));
    }
  }
}

bool ChannelsLast::match(Event event, const State& /*state*/) const { return event == Event::init; }

void ChannelsLast::apply(Event /*event*/, State& state) {
  apply_channels_last(state.model->network());
}

}  // namespace composer
