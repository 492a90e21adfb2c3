#include <composer/algorithms/weight_standardization.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

at::Tensor standardized(const at::Tensor& weight) {
  constexpr double eps = 1e-10;
  std::vector<int64_t> filter_dimensions(weight.dim() - 1);
  std::iota(filter_dimensions.begin(), filter_dimensions.end(), 1);
  const auto [variance, mean] =
      at::var_mean(weight, filter_dimensions, /*unbiased=*/false, /*keepdim=*/true);
  return (weight - mean) / (variance + eps).sqrt();
}

class Standardized : public nn::Layer {};

template <class Conv>
class StandardizedConv : public Standardized {
 public:
  /// The weight is named as by PyTorch's parametrizations, so the convolution is no child.
  explicit StandardizedConv(std::shared_ptr<Conv> conv) : conv_(std::move(conv)) {
    using torch::nn::Module;
    register_module("parametrizations", std::make_shared<Module>())
        ->register_module("weight", std::make_shared<Module>())
        ->register_parameter("original", conv_->weight, conv_->weight.requires_grad());
    if (conv_->bias.defined()) register_parameter("bias", conv_->bias, conv_->bias.requires_grad());
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor filters = standardized(conv_->weight);
    if constexpr (std::is_same_v<Conv, nn::Conv2d>) {
      return conv_->convolve(input, filters);
    } else {
      // A shallow copy, since LibTorch keeps its handling of padding modes to itself.
      Conv borrowed = *conv_;
      borrowed.weight = filters;
      return borrowed.forward(input);
    }
  }

  void set_fast_paths(bool enabled) override {
    Layer::set_fast_paths(enabled);
    nn::set_fast_paths(*conv_, enabled);
  }

 private:
  std::shared_ptr<Conv> conv_;
};

template <class... Kinds>
struct Convolutions {
  static bool include(torch::nn::Module& module) {
    return (... || (detail::exactly<Kinds>(module) != nullptr));
  }

  static std::optional<nn::AnyLayer> standardize(const std::shared_ptr<torch::nn::Module>& module) {
    std::optional<nn::AnyLayer> result;
    const auto wrap = [&]<class Conv>(const std::shared_ptr<Conv>& conv) {
      if (conv) result = std::make_shared<StandardizedConv<Conv>>(conv);
    };
    (wrap(std::dynamic_pointer_cast<Kinds>(module)), ...);
    return result;
  }
};

using Targets =
    Convolutions<nn::Conv2d, torch::nn::Conv1dImpl, torch::nn::Conv2dImpl, torch::nn::Conv3dImpl>;

}  // namespace

void WeightStandardizationHparams::describe(Schema& s) {
  s.field("n_last_layers_ignore", n_last_layers_ignore,
          "Leave this many convolutions alone, from the end of the model")
      .at_least(0);
}

int64_t apply_weight_standardization(torch::nn::Module& network,
                                     const WeightStandardizationHparams& hparams) {
  validated(hparams, WeightStandardization::info.name);
  const auto is_target = [](const nn::AnyLayer& layer) {
    return Targets::include(*layer.module());
  };
  int64_t remaining = std::ranges::count_if(detail::layers_in_slots(network), is_target);
  const auto rule = [&](const nn::AnyLayer& layer) -> std::optional<nn::AnyLayer> {
    if (!is_target(layer) || remaining-- <= hparams.n_last_layers_ignore) return std::nullopt;
    return Targets::standardize(layer.module());
  };
  return detail::replace_layers(WeightStandardization::info.name, network, rule);
}

void WeightStandardization::apply(Event /*event*/, State& state) {
  torch::nn::Module& network = state.model->network();
  apply_weight_standardization(network, hparams());
  const int64_t count = std::ssize(detail::find_modules(network, detail::is_a<Standardized>));
  detail::log_layer_count(state, "WeightStandardization/num_weights_standardized", count);
  if (count > 0) return;
  detail::note_no_effect(
      state, name(),
      fmt::format("no slot holds a convolution, apart from the last {} (n_last_layers_ignore)",
                  hparams().n_last_layers_ignore));
}

}  // namespace composer
