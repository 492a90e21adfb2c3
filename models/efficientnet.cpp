#include <composer/models/efficientnet.h>

#include <array>
#include <cmath>
#include <string>

#include <torch/nn.h>

#include <composer/models/detail/parts.h>

namespace composer {
namespace {

using detail::resnet_conv;

struct Stage {
  int blocks;
  int64_t kernel_size;
  /// Of the first block.
  int64_t stride;
  /// A block's inner width over its input's.
  int64_t expansion;
  int64_t outputs;
};

constexpr auto stages = std::to_array<Stage>({
    {1, 3, 1, 1, 16},
    {2, 3, 2, 6, 24},
    {2, 5, 2, 6, 40},
    {3, 3, 2, 6, 80},
    {3, 5, 1, 6, 112},
    {4, 5, 2, 6, 192},
    {1, 3, 1, 6, 320},
});
constexpr int total_blocks = 16;
constexpr int64_t stem_width = 32;
constexpr int64_t head_width = 1280;
constexpr double classifier_dropout = 0.2;

/// Starts at a variance of 2 / fan-out, where the fan is that of one group.
std::shared_ptr<nn::Conv2d> initialized_convolution(nn::Conv2dOptions options) {
  options.initialize_weight = false;
  auto conv = std::make_shared<nn::Conv2d>(options);
  const int64_t fan_out =
      options.kernel_size * options.kernel_size * options.out_channels / options.groups;
  conv->weight.detach().normal_(0, std::sqrt(2 / static_cast<double>(fan_out)));
  if (options.bias) conv->bias.detach().zero_();
  return conv;
}

/// Appends the convolution `name`, and then `bn<number>` and `act<number>`.
void add_unit(nn::Sequential& network, const std::string& name, const nn::Conv2dOptions& options,
              int number) {
  network.add_slot(name, initialized_convolution(options));
  network.add_slot(fmt::format("bn{}", number), detail::batch_norm(options.out_channels));
  network.add_slot(fmt::format("act{}", number), torch::nn::SiLU());
}

/// Scales each channel by a gate that is computed from the means of all channels.
class ChannelGate : public nn::Sequential {
 public:
  ChannelGate(int64_t channels, int64_t latent) {
    add_slot("global_avg_pool", std::make_shared<nn::AdaptiveAvgPool2d>(1, 1));
    add_slot("conv_reduce",
             initialized_convolution(
                 {.in_channels = channels, .out_channels = latent, .kernel_size = 1}));
    add_slot("act1", torch::nn::SiLU());
    add_slot("conv_expand",
             initialized_convolution(
                 {.in_channels = latent, .out_channels = channels, .kernel_size = 1}));
    add_slot("gate_fn", torch::nn::Sigmoid());
  }

  at::Tensor forward(const at::Tensor& input) override {
    return input * Sequential::forward(input);
  }
};

/// Widens, filters each channel, gates and narrows. If that keeps the shape, the input is added,
/// and in training a share `drop_rate` of the samples gets the input alone.
class InvertedBottleneck : public nn::Sequential {
 public:
  InvertedBottleneck(const Stage& stage, int64_t inputs, int64_t stride, double drop_rate)
      : has_shortcut_(inputs == stage.outputs && stride == 1), drop_rate_(drop_rate) {
    const bool expands = stage.expansion > 1;
    const int64_t width = inputs * stage.expansion;
    nn::Conv2dOptions depthwise = resnet_conv(width, width, stage.kernel_size, stride);
    depthwise.groups = width;
    const nn::Conv2dOptions narrowing = resnet_conv(width, stage.outputs, 1);

    if (expands) add_unit(*this, "conv1x1_expand", resnet_conv(inputs, width, 1), 1);
    add_unit(*this, "conv_depthwise", depthwise, expands ? 2 : 1);
    add_slot("se", std::make_shared<ChannelGate>(width, inputs / 4));
    if (expands) {
      add_slot("conv1x1_contract", initialized_convolution(narrowing));
      add_slot("bn3", detail::batch_norm(stage.outputs));
    } else {
      add_unit(*this, "conv_pointwise", narrowing, 2);
    }
  }

  at::Tensor forward(const at::Tensor& input) override {
    at::Tensor branch = Sequential::forward(input);
    if (!has_shortcut_) return branch;
    if (is_training() && drop_rate_ > 0) {
      const at::Tensor draws = at::rand({input.size(0), 1, 1, 1}, at::device(input.device()));
      branch = branch * (draws.ge(drop_rate_) / (1 - drop_rate_)).to(branch.scalar_type());
    }
    return branch + input;
  }

 private:
  bool has_shortcut_;
  double drop_rate_;
};

auto make_blocks(double drop_connect_rate) {
  auto blocks = std::make_shared<nn::Sequential>();
  int64_t width = stem_width;
  for (const Stage& stage : stages) {
    for (int i = 0; i < stage.blocks; ++i) {
      const double depth = static_cast<double>(blocks->slots().size()) / total_blocks;
      const auto block = std::make_shared<InvertedBottleneck>(
          stage, width, i == 0 ? stage.stride : 1, drop_connect_rate * depth);
      blocks->push_back(block).mark_segment();
      width = stage.outputs;
    }
  }
  return blocks;
}

auto make_classifier(int64_t outputs) {
  auto classifier = detail::linear(head_width, outputs);
  const double bound = 1 / std::sqrt(static_cast<double>(outputs));
  classifier->weight.detach().uniform_(-bound, bound);
  classifier->bias.detach().zero_();
  return classifier;
}

}  // namespace

void EfficientNetB0Hparams::describe(Schema& s) {
  s.field("drop_connect_rate", drop_connect_rate,
          "The chance that a sample skips a block grows with depth, from 0 towards this")
      .at_least(0)
      .below(1);
  s.mixin(common);
}

std::shared_ptr<Model> EfficientNetB0::build(const EfficientNetB0Hparams& hparams,
                                             const DataShape& data) {
  const int64_t channels = detail::image_channels(info.name, data, {});
  const int64_t outputs = hparams.common.outputs(data);
  const auto network = std::make_shared<nn::Sequential>();
  add_unit(*network, "conv_stem", resnet_conv(channels, stem_width, 3, 2), 1);
  network->add_slot("blocks", make_blocks(hparams.drop_connect_rate));
  add_unit(*network, "conv_head", resnet_conv(stages.back().outputs, head_width, 1), 2);
  network->add_slot("global_avg_pool", std::make_shared<nn::AdaptiveAvgPool2d>(1, 1));
  network->add_slot("flatten", torch::nn::Flatten());
  network->add_slot("dropout", torch::nn::Dropout(classifier_dropout));
  network->add_slot("classifier", make_classifier(outputs));
  return hparams.common.make_model(network, data);
}

}  // namespace composer
