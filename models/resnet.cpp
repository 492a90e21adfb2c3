#include <composer/models/resnet.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include <composer/models/detail/parts.h>

namespace composer {
namespace {

using detail::resnet_conv;

constexpr int64_t stem_width = 64;

struct Plan {
  std::array<int, 4> blocks_per_stage;
  bool bottleneck;
};

Plan plan_of(ResNetName name) {
  constexpr auto plans = std::to_array<Plan>({
      {{2, 2, 2, 2}, false},
      {{3, 4, 6, 3}, false},
      {{3, 4, 6, 3}, true},
      {{3, 4, 23, 3}, true},
      {{3, 8, 36, 3}, true},
  });
  return plans.at(static_cast<size_t>(name));
}

/// `scale` is 1, 2, 4 or 8: the stage's width over the first stage's.
std::vector<nn::Conv2dOptions> block_convolutions(const ResNetHparams& hparams, int64_t inputs,
                                                  int64_t scale, int64_t stride) {
  const int64_t width = scale * hparams.width_per_group * hparams.groups;
  nn::Conv2dOptions strided = resnet_conv(inputs, width, 3, stride);
  if (!plan_of(hparams.model_name).bottleneck) return {strided, resnet_conv(width, width, 3)};
  strided.in_channels = width;
  strided.groups = hparams.groups;
  return {resnet_conv(inputs, width, 1), strided, resnet_conv(width, 4 * scale * stem_width, 1)};
}

/// Leaves the convolutions' weights unset: drawing them is most of the time that this takes.
auto make_network(const ResNetHparams& hparams, int64_t channels, int64_t outputs) {
  nn::Conv2dOptions stem = resnet_conv(channels, stem_width, 7, 2);
  stem.initialize_weight = false;
  auto network = std::make_shared<nn::Sequential>();
  network->add_slot("conv1", std::make_shared<nn::Conv2d>(stem));
  network->add_slot("bn1", detail::batch_norm(stem_width));
  network->add_slot("relu", std::make_shared<nn::ReLU>());
  network->add_slot("maxpool", std::make_shared<nn::MaxPool2d>(nn::MaxPool2dOptions{
                                   .kernel_size = 3, .stride = 2, .padding = 1}));

  const auto blocks_per_stage = plan_of(hparams.model_name).blocks_per_stage;
  int64_t width = stem_width;
  for (size_t stage = 0; stage < blocks_per_stage.size(); ++stage) {
    const auto blocks = std::make_shared<nn::Sequential>();
    for (int i = 0; i < blocks_per_stage[stage]; ++i) {
      const int64_t stride = stage > 0 && i == 0 ? 2 : 1;
      auto convolutions = block_convolutions(hparams, width, int64_t{1} << stage, stride);
      for (nn::Conv2dOptions& conv : convolutions) conv.initialize_weight = false;
      blocks->push_back(detail::resnet_block(convolutions, "downsample"));
      width = convolutions.back().out_channels;
    }
    network->add_slot(fmt::format("layer{}", stage + 1), blocks);
  }
  detail::add_pooled_head(*network, width, outputs);
  return network;
}

}  // namespace

void ResNetHparams::describe(Schema& s) {
  constexpr int most = 4096;
  s.field("model_name", model_name, "The depth").required();
  s.field("groups", groups, "Groups of each 3x3 convolution, as in ResNeXt")
      .at_least(1)
      .at_most(most);
  s.field("width_per_group", width_per_group, "Channels of a group in the first stage")
      .at_least(1)
      .at_most(most);
  s.field("pretrained", pretrained, "Must be false; load_path loads weights");
  s.mixin(common);

  constexpr std::string_view no_download =
      "weights are not downloaded; save torchvision's state_dict with safetensors, and name that "
      "file in load_path";
  s.check(!pretrained, "pretrained", no_download);
  s.unsupported("weights", no_download);
  const bool bottleneck = plan_of(model_name).bottleneck;
  s.check(bottleneck || groups == 1, "groups", "must be 1 below resnet50");
  s.check(bottleneck || width_per_group == stem_width, "width_per_group",
          "must be 64 below resnet50");
}

std::shared_ptr<Model> ResNet::build(const ResNetHparams& hparams, const DataShape& data) {
  const int64_t channels = detail::image_channels(info.name, data, {});
  const auto network = make_network(hparams, channels, hparams.common.outputs(data));
  if (std::ranges::none_of(hparams.common.initializers, detail::sets_weights)) {
    detail::initialize_convolutions_by_fan_out(*network);
  }
  return hparams.common.make_model(network, data);
}

}  // namespace composer
