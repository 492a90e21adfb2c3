#include <composer/models/resnet.h>

#include <algorithm>
#include <string_view>

#include <composer/base/error.h>
#include <composer/models/detail/parts.h>
#include <composer/models/detail/pretrained.h>
#include <composer/models/detail/resnet_body.h>
#include <composer/models/detail/torchvision_weights.h>

namespace composer {
namespace {

using detail::Pretrained;
using detail::ResNetBody;

ResNetBody body_of(const ResNetHparams& hparams, ResNetName name) {
  return {.name = name, .groups = hparams.groups, .width_per_group = hparams.width_per_group};
}

std::optional<std::string> weights_of(const ResNetHparams& hparams) {
  return hparams.pretrained ? "DEFAULT" : hparams.weights;
}

std::optional<Pretrained> read_weights(const ResNetHparams& hparams) {
  const auto weights = weights_of(hparams);
  if (!weights) return std::nullopt;
  return detail::read_pretrained(
      *weights, hparams.model_name ? body_of(hparams, *hparams.model_name).architecture() : "",
      hparams.pretrained ? "--model.resnet.pretrained false" : "--model.resnet.weights none");
}

ResNetName depth_of(const Pretrained& pretrained) {
  if (const auto name = detail::resnet_name_of(pretrained.tensors)) return *name;
  throw DataError(
      "{} holds no ResNet under torchvision's parameter names; use weights of torchvision's or "
      "timm's resnet18, 34, 50, 101 or 152",
      pretrained.origin);
}

}  // namespace

void ResNetHparams::describe(Schema& s) {
  constexpr int most = 4096;
  s.field("model_name", model_name, "The depth; by default that of the weights");
  s.field("groups", groups, "Groups of each 3x3 convolution, as in ResNeXt")
      .at_least(1)
      .at_most(most);
  s.field("width_per_group", width_per_group, "Channels of a group in the first stage")
      .at_least(1)
      .at_most(most);
  s.field("weights", weights,
          "Trained weights: a name on the Hugging Face hub (timm/resnet18.a1_in1k), one of "
          "torchvision's (IMAGENET1K_V2), a folder, a file or a URL");
  s.field("pretrained", pretrained, "Short for `weights: DEFAULT`, torchvision's best");
  s.field("new_head", new_head, "Leaves out the trained last layer, even if its shape fits");
  s.mixin(common);

  const auto source = weights_of(*this);
  s.check(!pretrained || !weights, "pretrained", "weights is given too; keep one of them");
  s.check(!new_head || source, "new_head", "there is no trained head without weights; remove it");
  s.check(model_name || (source && !detail::is_torchvision_name(*source)), "model_name",
          "is required, such as resnet50, unless weights names a model on the hub or a file");

  const ResNetBody body = body_of(*this, model_name.value_or(ResNetName::resnet18));
  const std::string_view rule = model_name ? "below resnet50" : "without model_name";
  s.check(body.has_bottlenecks() || groups == 1, "groups", fmt::format("must be 1 {}", rule));
  s.check(body.has_bottlenecks() || width_per_group == ResNetBody::stem_width, "width_per_group",
          fmt::format("must be 64 {}", rule));
  s.check(pretrained ? "pretrained" : "weights", [source, body] {
    if (source) detail::torchvision_file_name(*source, body.architecture());
  });
}

std::shared_ptr<Model> ResNet::build(const ResNetHparams& hparams, const DataShape& data) {
  const int64_t channels = detail::image_channels(info.name, data, {});
  const int64_t outputs = hparams.common.outputs(data);
  std::optional<Pretrained> pretrained = read_weights(hparams);
  const ResNetBody body =
      body_of(hparams, hparams.model_name ? *hparams.model_name : depth_of(pretrained.value()));

  const auto network = body.make(channels);
  detail::add_pooled_head(*network, body.outputs(), outputs);
  if (!pretrained && std::ranges::none_of(hparams.common.initializers, detail::sets_weights)) {
    detail::initialize_convolutions_by_fan_out(*network);
  }
  const bool keeps_head = pretrained && !hparams.new_head && pretrained->classes() == outputs;
  auto model = hparams.common.make_model(network, data, /*is_pretrained=*/keeps_head);
  if (pretrained) {
    if (!keeps_head) pretrained->drop_head();
    pretrained->load_into(*network, body.architecture());
  }
  return model;
}

}  // namespace composer
