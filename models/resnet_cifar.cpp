#include <composer/models/resnet_cifar.h>

#include <composer/models/detail/parts.h>

namespace composer {
namespace {

using detail::resnet_conv;

auto block(int64_t inputs, int64_t width, int64_t stride) {
  return detail::resnet_block({resnet_conv(inputs, width, 3, stride), resnet_conv(width, width, 3)},
                              "shortcut");
}

auto three_stages(int blocks_per_stage, const DataShape& data, int64_t outputs) {
  const int64_t channels = detail::image_channels(ResNetCifar::info.name, data, {});
  int64_t width = 16;
  auto network = std::make_shared<nn::Sequential>();
  network->add_slot("conv", std::make_shared<nn::Conv2d>(resnet_conv(channels, width, 3)));
  network->add_slot("bn", detail::batch_norm(width));
  network->add_slot("relu", std::make_shared<nn::ReLU>());

  const auto blocks = std::make_shared<nn::Sequential>();
  for (const int64_t stage_width : {16, 32, 64}) {
    for (int i = 0; i < blocks_per_stage; ++i) {
      blocks->push_back(block(width, stage_width, stage_width == width ? 1 : 2)).mark_segment();
      width = stage_width;
    }
  }
  network->add_slot("blocks", blocks);
  detail::add_pooled_head(*network, width, outputs);
  return network;
}

auto nine_layers(const DataShape& data, int64_t outputs) {
  int64_t width = detail::image_channels("resnet_9", data, {.min_size = 8});
  const auto body = std::make_shared<nn::Sequential>();
  const auto convolve = [&](int64_t new_width) {
    body->push_back(std::make_shared<nn::Conv2d>(resnet_conv(width, new_width, 3)));
    // Composer gives these norms, and not those of the blocks, this unusual momentum.
    body->push_back(std::make_shared<nn::BatchNorm>(
        nn::BatchNormOptions{.num_features = new_width, .momentum = 0.9}));
    body->push_back(std::make_shared<nn::ReLU>());
    width = new_width;
  };
  const auto convolve_and_halve = [&](int64_t new_width) {
    convolve(new_width);
    body->push_back(std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{.kernel_size = 2}));
  };
  convolve(64);
  convolve_and_halve(128);
  body->push_back(block(width, width, 1)).mark_segment();
  convolve_and_halve(256);
  convolve_and_halve(256);
  body->push_back(block(width, width, 1)).mark_segment();

  auto network = std::make_shared<nn::Sequential>();
  network->add_slot("body", body);
  detail::add_pooled_head(*network, width, outputs);
  return network;
}

}  // namespace

std::shared_ptr<Model> ResNetCifar::build(const ResNetCifarHparams& hparams,
                                          const DataShape& data) {
  using enum ResNetCifarName;
  const int64_t outputs = hparams.common.outputs(data);
  const auto network = hparams.model_name == resnet_9
                           ? nine_layers(data, outputs)
                           : three_stages(hparams.model_name == resnet_20 ? 3 : 9, data, outputs);
  return hparams.common.make_model(network, data);
}

}  // namespace composer
