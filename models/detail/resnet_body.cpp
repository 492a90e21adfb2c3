#include <composer/models/detail/resnet_body.h>

#include <array>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <composer/models/detail/parts.h>

namespace composer::detail {
namespace {

constexpr size_t stages = 4;
constexpr size_t first_dilated_stage = 2;

struct Plan {
  std::array<int, stages> blocks_per_stage;
  bool bottleneck = false;

  bool operator==(const Plan&) const = default;
};

/// In the order of ResNetName.
constexpr auto plans = std::to_array<Plan>({
    {{2, 2, 2, 2}, false},
    {{3, 4, 6, 3}, false},
    {{3, 4, 6, 3}, true},
    {{3, 4, 23, 3}, true},
    {{3, 8, 36, 3}, true},
});

const Plan& plan_of(ResNetName name) { return plans.at(static_cast<size_t>(name)); }

std::vector<nn::Conv2dOptions> block_convolutions(const ResNetBody& body, int64_t inputs,
                                                  size_t stage, bool opens_stage) {
  const int64_t scale = int64_t{1} << stage;
  const int64_t width = scale * body.width_per_group * body.groups;
  const bool dilates = body.dilated && stage >= first_dilated_stage;
  const int64_t dilation = dilates ? int64_t{2} << (stage - first_dilated_stage) : 1;

  // The convolution that gives up its stride still reads at the spacing of the stage before.
  nn::Conv2dOptions first =
      dilated_conv(inputs, width, dilates && opens_stage ? dilation / 2 : dilation);
  if (opens_stage && stage > 0 && !dilates) first.stride = 2;
  if (!body.has_bottlenecks()) return {first, dilated_conv(width, width, dilation)};
  first.in_channels = width;
  first.groups = body.groups;
  return {resnet_conv(inputs, width, 1), first,
          resnet_conv(width, 4 * scale * ResNetBody::stem_width, 1)};
}

}  // namespace

bool ResNetBody::has_bottlenecks() const { return plan_of(name).bottleneck; }

int64_t ResNetBody::outputs() const { return stem_width * (has_bottlenecks() ? 32 : 8); }

std::string ResNetBody::architecture() const {
  const std::string_view plain = name_of(name);
  if (groups == 1 && width_per_group == stem_width) return std::string(plain);
  if (groups == 1 && width_per_group == 2 * stem_width) return fmt::format("wide_{}_2", plain);
  const std::string_view depth = plain.substr(std::string_view("resnet").size());
  return fmt::format("resnext{}_{}x{}d", depth, groups, width_per_group);
}

std::shared_ptr<nn::Sequential> ResNetBody::make(int64_t channels) const {
  nn::Conv2dOptions stem = resnet_conv(channels, stem_width, 7, 2);
  stem.initialize_weight = false;
  auto network = std::make_shared<nn::Sequential>();
  network->add_slot("conv1", std::make_shared<nn::Conv2d>(stem));
  network->add_slot("bn1", batch_norm(stem_width));
  network->add_slot("relu", std::make_shared<nn::ReLU>());
  network->add_slot("maxpool", std::make_shared<nn::MaxPool2d>(
                                   nn::Pool2dOptions{.kernel_size = 3, .stride = 2, .padding = 1}));

  int64_t width = stem_width;
  for (size_t stage = 0; stage < stages; ++stage) {
    const auto blocks = std::make_shared<nn::Sequential>();
    for (int i = 0; i < plan_of(name).blocks_per_stage[stage]; ++i) {
      auto convolutions = block_convolutions(*this, width, stage, i == 0);
      for (nn::Conv2dOptions& conv : convolutions) conv.initialize_weight = false;
      blocks->push_back(resnet_block(convolutions, "downsample")).mark_segment();
      width = convolutions.back().out_channels;
    }
    network->add_slot(fmt::format("layer{}", stage + 1), blocks);
  }
  return network;
}

std::optional<ResNetName> resnet_name_of(const NamedTensors& tensors) {
  Plan found{.bottleneck = tensors.contains("layer1.0.conv3.weight")};
  for (size_t stage = 0; stage < stages; ++stage) {
    int& blocks = found.blocks_per_stage[stage];
    while (tensors.contains(fmt::format("layer{}.{}.conv1.weight", stage + 1, blocks))) ++blocks;
  }
  for (size_t i = 0; i < plans.size(); ++i) {
    if (plans[i] == found) return static_cast<ResNetName>(i);
  }
  return std::nullopt;
}

nn::Conv2dOptions dilated_conv(int64_t inputs, int64_t outputs, int64_t dilation) {
  nn::Conv2dOptions options = resnet_conv(inputs, outputs, 3);
  options.padding = options.dilation = dilation;
  return options;
}

}  // namespace composer::detail
