#include <composer/algorithms/squeeze_excite.h>

#include <algorithm>
#include <memory>

#include <composer/algorithms/detail/convolutions.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>

namespace composer {
namespace {

/// Reduces in the order of memory, so that the gradient comes back in the input's layout.
at::Tensor channel_means(const at::Tensor& images) {
  if (!images.is_contiguous(at::MemoryFormat::ChannelsLast)) return images.mean({-2, -1});
  return images.permute({0, 2, 3, 1}).mean({1, 2});
}

class SqueezeExcite2d : public nn::Layer {
 public:
  SqueezeExcite2d(int64_t channels, int64_t latent)
      : mlp_(add_slot("pool_and_mlp", make_mlp(channels, latent))) {}

  at::Tensor forward(const at::Tensor& input) override {
    return input * mlp_(channel_means(input)).sigmoid().unsqueeze(-1).unsqueeze(-1);
  }

 private:
  /// Numbered as in Composer, whose layers 0 and 1 take the means.
  static std::shared_ptr<nn::Sequential> make_mlp(int64_t channels, int64_t latent) {
    auto mlp = std::make_shared<nn::Sequential>();
    mlp->add_slot("2", std::make_shared<nn::Linear>(nn::LinearOptions{channels, latent, false}));
    mlp->add_slot("3", std::make_shared<nn::ReLU>());
    mlp->add_slot("4", std::make_shared<nn::Linear>(nn::LinearOptions{latent, channels, false}));
    return mlp;
  }

  const nn::Slot& mlp_;
};

class SqueezeExciteConv2d : public nn::Sequential {
 public:
  SqueezeExciteConv2d(const nn::AnyLayer& conv, const detail::ConvolutionView& view,
                      double latent_channels) {
    const auto gate = std::make_shared<SqueezeExcite2d>(
        view.out_channels, detail::latent_size(latent_channels, view.out_channels));
    detail::make_like(*gate, view.weight);
    add_slot("conv", conv);
    add_slot("se", gate);
  }
};

constexpr auto is_excited = detail::is_a<SqueezeExciteConv2d>;

}  // namespace

void SqueezeExciteHparams::describe(Schema& s) {
  s.field("latent_channels", latent_channels,
          "Width of the gate's hidden layer; below 1, a share of the output channels")
      .above(0)
      .at_most(1 << 16);
  s.field("min_channels", min_channels, "Leave convolutions with fewer inputs or outputs alone")
      .at_least(0);
}

int64_t apply_squeeze_excite(torch::nn::Module& network, const SqueezeExciteHparams& hparams) {
  validated(hparams, SqueezeExcite::info.name);
  const auto rule = [&](const nn::AnyLayer& layer) -> std::optional<nn::AnyLayer> {
    const auto view = detail::view_convolution(*layer.module());
    if (!view || std::min(view->in_channels, view->out_channels) < hparams.min_channels) {
      return std::nullopt;
    }
    return std::make_shared<SqueezeExciteConv2d>(layer, *view, hparams.latent_channels);
  };
  return detail::replace_layers(SqueezeExcite::info.name, network, rule, is_excited);
}

void SqueezeExcite::apply(Event /*event*/, State& state) {
  apply_squeeze_excite(state.model->network(), hparams());
  const int64_t count = std::ssize(detail::find_modules(state.model->network(), is_excited));
  detail::log_layer_count(state, "squeeze_excite/num_squeeze_excite_layers", count);
  if (count > 0) return;
  detail::note_no_effect(
      state, name(),
      fmt::format("no slot holds a convolution with at least {} inputs and outputs (min_channels)",
                  hparams().min_channels));
}

}  // namespace composer
