#include <composer/algorithms/blurpool.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/convolutions.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>

namespace composer {
namespace {

using detail::exactly;
using detail::is_a;
using Stride = std::array<int64_t, 2>;

at::Tensor binomial_filter(int64_t channels, const at::TensorOptions& options) {
  const at::Tensor taps = at::tensor({0.25, 0.5, 0.25}, options);
  return taps.outer(taps).repeat({channels, 1, 1, 1});
}

/// The output has the input's layout.
at::Tensor blur(const at::Tensor& input, const at::Tensor& filter, Stride stride) {
  const int64_t channels = input.size(-3);
  return at::conv2d(input, filter.expand({channels, 1, 3, 3}), {}, stride, /*padding=*/1,
                    /*dilation=*/1, /*groups=*/channels);
}

class BlurConv2d : public nn::Layer {
 public:
  /// Blurs the input of a strided `conv`, or takes the stride in blurring the output of a dense
  /// one.
  BlurConv2d(const nn::AnyLayer& conv, const detail::ConvolutionView& view, bool blur_first)
      : conv_(add_slot("conv", conv)),
        filter_(register_buffer("blur_filter",
                                binomial_filter(blur_first ? view.in_channels : view.out_channels,
                                                view.weight.options()))),
        stride_(view.stride),
        blur_first_(blur_first) {}

  at::Tensor forward(const at::Tensor& input) override {
    return blur_first_ ? conv_(blur(input, filter_, {1, 1})) : blur(conv_(input), filter_, stride_);
  }

 private:
  const nn::Slot& conv_;
  at::Tensor filter_;
  Stride stride_;
  bool blur_first_;
};

class BlurMaxPool2d : public nn::Layer {
 public:
  BlurMaxPool2d(const nn::AnyLayer& dense_pool, Stride stride, const at::TensorOptions& options)
      : pool_(add_slot("pool", dense_pool)),
        filter_(register_buffer("filt2d", binomial_filter(1, options))),
        stride_(stride) {}

  at::Tensor forward(const at::Tensor& input) override {
    return blur(pool_(input), filter_, stride_);
  }

 private:
  const nn::Slot& pool_;
  at::Tensor filter_;
  Stride stride_;
};

/// With the same parameters.
std::optional<nn::AnyLayer> without_stride(torch::nn::Module& conv) {
  if (const auto* ours = exactly<nn::Conv2d>(conv)) return std::make_shared<nn::Conv2d>(*ours, 1);
  const auto* const theirs = exactly<torch::nn::Conv2dImpl>(conv);
  if (theirs == nullptr) return std::nullopt;
  auto dense = std::make_shared<torch::nn::Conv2dImpl>(*theirs);
  dense->options.stride(1);
  return dense;
}

std::optional<nn::AnyLayer> blur_convolution(const nn::AnyLayer& layer,
                                             const BlurPoolHparams& hparams) {
  const auto view = detail::view_convolution(*layer.module());
  if (!view || std::ranges::max(view->stride) == 1 || view->in_channels < hparams.min_channels) {
    return std::nullopt;
  }
  const auto conv = hparams.blur_first ? layer : without_stride(*layer.module());
  if (!conv) return std::nullopt;
  return std::make_shared<BlurConv2d>(*conv, *view, hparams.blur_first);
}

std::optional<nn::AnyLayer> blur_pool(torch::nn::Module& pool, const at::TensorOptions& options) {
  if (const auto* ours = exactly<nn::MaxPool2d>(pool)) {
    const nn::Pool2dOptions& pooling = ours->options;
    const auto dense =
        std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{pooling.kernel_size, 1, pooling.padding});
    return std::make_shared<BlurMaxPool2d>(dense, Stride{pooling.stride, pooling.stride}, options);
  }
  const auto* const theirs = exactly<torch::nn::MaxPool2dImpl>(pool);
  // A strided blur rounds the size down, so the output would change its shape.
  if (theirs == nullptr || theirs->options.ceil_mode()) return std::nullopt;
  const torch::nn::MaxPool2d dense(torch::nn::MaxPool2dOptions(theirs->options).stride(1));
  return std::make_shared<BlurMaxPool2d>(dense, *theirs->options.stride(), options);
}

}  // namespace

void BlurPoolHparams::describe(Schema& s) {
  s.field("replace_convs", replace_convs, "Blur at strided convolutions");
  s.field("replace_maxpools", replace_maxpools, "Blur at max-pools");
  s.field("blur_first", blur_first, "Blur a convolution's input; blurring its output is slower");
  s.field("min_channels", min_channels, "Leave convolutions with fewer input channels alone")
      .at_least(0);
  s.check(replace_convs || replace_maxpools, "replace_convs",
          "is false like replace_maxpools, which leaves nothing to blur; make one true");
}

int64_t apply_blurpool(torch::nn::Module& network, const BlurPoolHparams& hparams) {
  validated(hparams, BlurPool::info.name);
  // A pool has no tensor to say where it computes, and in which type.
  const auto parameters = network.parameters();
  const at::TensorOptions options =
      parameters.empty() ? at::dtype(at::kFloat) : parameters.front().options();

  const auto rule = [&](const nn::AnyLayer& layer) {
    const auto conv = hparams.replace_convs ? blur_convolution(layer, hparams) : std::nullopt;
    return conv || !hparams.replace_maxpools ? conv : blur_pool(*layer.module(), options);
  };
  return detail::replace_layers(BlurPool::info.name, network, rule, [](const auto& module) {
    return is_a<BlurConv2d>(module) || is_a<BlurMaxPool2d>(module);
  });
}

void BlurPool::apply(Event /*event*/, State& state) {
  torch::nn::Module& network = state.model->network();
  apply_blurpool(network, hparams());
  const int64_t pools = std::ssize(detail::find_modules(network, is_a<BlurMaxPool2d>));
  const int64_t convs = std::ssize(detail::find_modules(network, is_a<BlurConv2d>));
  detail::log_layer_count(state, "blurpool/num_blurpool_layers", pools);
  detail::log_layer_count(state, "blurpool/num_blurconv_layers", convs);
  if (pools + convs > 0) return;

  std::vector<std::string> sought;
  if (hparams().replace_convs) {
    sought.push_back(fmt::format("a strided convolution with at least {} inputs (min_channels)",
                                 hparams().min_channels));
  }
  if (hparams().replace_maxpools) sought.emplace_back("a max-pool without ceil_mode");
  detail::note_no_effect(state, name(), fmt::format("no slot holds {}", fmt::join(sought, " or ")));
}

}  // namespace composer
