#include <composer/models/initializers.h>

#include <cmath>

#include <torch/nn.h>

#include <composer/nn/layers.h>

namespace composer {
namespace {

/// Outside autograd. Either may be undefined.
struct Parameters {
  at::Tensor weight;
  at::Tensor bias;
};

/// The module's parameters, if it is one of `Kinds`.
template <class... Kinds>
Parameters parameters_if(torch::nn::Module& module) {
  Parameters found;
  const auto take = [&](const auto* layer) {
    if (layer == nullptr) return;
    if (layer->weight.defined()) found.weight = layer->weight.detach();
    if (layer->bias.defined()) found.bias = layer->bias.detach();
  };
  (take(dynamic_cast<Kinds*>(&module)), ...);
  return found;
}

constexpr auto convolution_parameters = parameters_if<nn::Conv2d, torch::nn::Conv2dImpl>;
constexpr auto linear = parameters_if<nn::Linear, torch::nn::LinearImpl>;
constexpr auto batch_norm = parameters_if<nn::BatchNorm, torch::nn::BatchNorm1dImpl,
                                          torch::nn::BatchNorm2dImpl, torch::nn::BatchNorm3dImpl>;

double fan_in(const at::Tensor& weight) {
  return static_cast<double>(weight.numel()) / static_cast<double>(weight.size(0));
}

double fan_out(const at::Tensor& weight) {
  return static_cast<double>(weight.numel()) / static_cast<double>(weight.size(1));
}

void fill_normally(const at::Tensor& weight, double variance) {
  // normal_ is several times faster on a contiguous view.
  const bool channels_last = weight.is_contiguous(at::MemoryFormat::ChannelsLast);
  (channels_last ? weight.permute({0, 2, 3, 1}) : weight).normal_(0, std::sqrt(variance));
}

void set_weight(const at::Tensor& weight, Initializer initializer) {
  using enum Initializer;
  if (!weight.defined()) return;
  const bool is_kaiming = initializer == kaiming_normal || initializer == kaiming_uniform;
  const double variance = 2 / (fan_in(weight) + (is_kaiming ? 0 : fan_out(weight)));
  if (initializer == kaiming_normal || initializer == xavier_normal) {
    fill_normally(weight, variance);
  } else {
    const double bound = std::sqrt(3 * variance);
    weight.uniform_(-bound, bound);
  }
}

void apply(Initializer initializer, torch::nn::Module& module) {
  if (detail::sets_weights(initializer)) {
    set_weight(convolution_parameters(module).weight, initializer);
    set_weight(linear(module).weight, initializer);
  } else if (initializer == Initializer::linear_log_constant_bias) {
    const at::Tensor bias = linear(module).bias;
    if (bias.defined()) bias.fill_(-std::log(static_cast<double>(bias.numel())));
  } else if (const auto [weight, bias] = batch_norm(module); weight.defined()) {
    initializer == Initializer::bn_ones ? weight.fill_(1) : weight.uniform_();
    bias.zero_();
  }
}

}  // namespace

void initialize(torch::nn::Module& network, const std::vector<Initializer>& initializers) {
  for (const Initializer initializer : initializers) {
    network.apply([&](torch::nn::Module& module) { apply(initializer, module); });
  }
}

void detail::initialize_convolutions_by_fan_out(torch::nn::Module& network) {
  network.apply([](torch::nn::Module& module) {
    const at::Tensor weight = convolution_parameters(module).weight;
    if (weight.defined()) fill_normally(weight, 2 / fan_out(weight));
  });
}

}  // namespace composer
