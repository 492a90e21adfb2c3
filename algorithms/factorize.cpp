#include <composer/algorithms/factorize.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/convolutions.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>

namespace composer {
namespace {

using detail::exactly;
using detail::is_a;

class Factorized : public nn::Sequential {
 public:
  /// `weight` is that of the layer that the two replace.
  Factorized(const nn::AnyLayer& first, const nn::AnyLayer& second, const at::Tensor& weight) {
    add_slot("module0", first);
    add_slot("module1", second);
    detail::make_like(*this, weight);
  }
};

struct FactorizedConv2d : Factorized {
  using Factorized::Factorized;
};

struct FactorizedLinear : Factorized {
  using Factorized::Factorized;
};

/// The rank for a weight of [outputs, inputs, ...], if it is wide enough and two layers of that
/// rank multiply less.
std::optional<int64_t> useful_rank(const at::Tensor& weight, int64_t min_size, double latent) {
  const int64_t outputs = weight.size(0);
  const int64_t narrow_side = std::min(outputs, weight.size(1));
  const int64_t rank = detail::latent_size(latent, narrow_side);
  if (narrow_side < min_size || rank * (weight[0].numel() + outputs) >= weight.numel()) {
    return std::nullopt;
  }
  return rank;
}

nn::AnyLayer split(const nn::Conv2d& conv, int64_t rank) {
  nn::Conv2dOptions thin = conv.options;
  thin.out_channels = rank;
  thin.bias = false;
  thin.initialize_weight = true;
  const auto first = std::make_shared<nn::Conv2d>(thin);
  const auto second = std::make_shared<nn::Conv2d>(nn::Conv2dOptions{
      .in_channels = rank, .out_channels = conv.options.out_channels, .kernel_size = 1});
  return std::make_shared<FactorizedConv2d>(first, second, conv.weight);
}

nn::AnyLayer split(const torch::nn::Conv2dImpl& conv, int64_t rank) {
  const auto& old = conv.options;
  const torch::nn::Conv2d first(torch::nn::Conv2dOptions(old.in_channels(), rank, old.kernel_size())
                                    .stride(old.stride())
                                    .padding(old.padding())
                                    .padding_mode(old.padding_mode())
                                    .dilation(old.dilation())
                                    .bias(false));
  const torch::nn::Conv2d second(rank, old.out_channels(), 1);
  for (const at::Tensor& weight : {first->weight, second->weight}) {
    weight.set_data(weight.detach().clone(conv.weight.suggest_memory_format()));
  }
  return std::make_shared<FactorizedConv2d>(first, second, conv.weight);
}

template <class Conv>
std::optional<nn::AnyLayer> factorize_conv(const Conv* conv, const FactorizeHparams& hparams) {
  if (conv == nullptr || detail::view_convolution(*conv)->groups > 1) return std::nullopt;
  const auto rank = useful_rank(conv->weight, hparams.min_channels, hparams.latent_channels);
  if (!rank) return std::nullopt;
  return split(*conv, *rank);
}

template <class Linear>
std::optional<nn::AnyLayer> factorize_linear(const Linear* linear,
                                             const FactorizeHparams& hparams) {
  if (linear == nullptr) return std::nullopt;
  const at::Tensor& weight = linear->weight;
  const auto rank = useful_rank(weight, hparams.min_features, hparams.latent_features);
  if (!rank) return std::nullopt;
  const auto first = std::make_shared<nn::Linear>(nn::LinearOptions{weight.size(1), *rank, false});
  const auto second = std::make_shared<nn::Linear>(
      nn::LinearOptions{*rank, weight.size(0), linear->bias.defined()});
  return std::make_shared<FactorizedLinear>(first, second, weight);
}

std::optional<nn::AnyLayer> factorize(torch::nn::Module& layer, const FactorizeHparams& hparams) {
  if (hparams.factorize_convs) {
    if (auto pair = factorize_conv(exactly<nn::Conv2d>(layer), hparams)) return pair;
    if (auto pair = factorize_conv(exactly<torch::nn::Conv2dImpl>(layer), hparams)) return pair;
  }
  if (!hparams.factorize_linears) return std::nullopt;
  if (auto pair = factorize_linear(exactly<nn::Linear>(layer), hparams)) return pair;
  return factorize_linear(exactly<torch::nn::LinearImpl>(layer), hparams);
}

}  // namespace

void FactorizeHparams::describe(Schema& s) {
  constexpr int most = 1 << 20;
  s.field("factorize_convs", factorize_convs, "Split convolutions");
  s.field("factorize_linears", factorize_linears, "Split linear layers");
  s.field("min_channels", min_channels, "Leave convolutions with fewer inputs or outputs alone")
      .at_least(0);
  s.field("latent_channels", latent_channels,
          "A convolution's rank; below 1, a share of its inputs or outputs, whichever are fewer")
      .above(0)
      .at_most(most);
  s.field("min_features", min_features, "Like min_channels, for linear layers").at_least(0);
  s.field("latent_features", latent_features, "Like latent_channels, for linear layers")
      .above(0)
      .at_most(most);
  s.check(factorize_convs || factorize_linears, "factorize_convs",
          "is false like factorize_linears, which leaves nothing to split; make one true");
}

int64_t apply_factorization(torch::nn::Module& network, const FactorizeHparams& hparams) {
  validated(hparams, Factorize::info.name);
  const auto rule = [&](const nn::AnyLayer& layer) { return factorize(*layer.module(), hparams); };
  return detail::replace_layers(Factorize::info.name, network, rule, is_a<Factorized>);
}

void Factorize::apply(Event /*event*/, State& state) {
  torch::nn::Module& network = state.model->network();
  apply_factorization(network, hparams());
  const int64_t convs = std::ssize(detail::find_modules(network, is_a<FactorizedConv2d>));
  const int64_t linears = std::ssize(detail::find_modules(network, is_a<FactorizedLinear>));
  std::vector<std::string> sought;
  if (hparams().factorize_convs) {
    detail::log_layer_count(state, "factorize/num_conv2d_replacements", convs);
    sought.push_back(
        fmt::format("an ungrouped convolution at least {} wide (min_channels) with more work than "
                    "its latent_channels need",
                    hparams().min_channels));
  }
  if (hparams().factorize_linears) {
    detail::log_layer_count(state, "factorize/num_linear_replacements", linears);
    sought.push_back(
        fmt::format("a linear layer at least {} wide (min_features) with more work than its "
                    "latent_features need",
                    hparams().min_features));
  }
  if (convs + linears > 0) return;
  detail::note_no_effect(state, name(),
                         fmt::format("no slot holds {}", fmt::join(sought, ", or ")));
}

}  // namespace composer
