#include <composer/models/deeplabv3.h>

#include <utility>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/models/detail/parts.h>
#include <composer/models/detail/pretrained.h>
#include <composer/models/detail/resnet_body.h>
#include <composer/models/detail/torchvision_weights.h>

namespace composer {
namespace {

using detail::resnet_conv;

constexpr double aspp_dropout = 0.1;

at::Tensor resized_like(const at::Tensor& images, const at::Tensor& other) {
  return at::upsample_bilinear2d(images, other.sizes().slice(2), /*align_corners=*/false);
}

/// A convolution, a BatchNorm and a ReLU.
std::shared_ptr<nn::Sequential> unit(nn::Conv2dOptions options) {
  options.initialize_weight = false;
  auto layers = std::make_shared<nn::Sequential>();
  layers->add_slot("conv", std::make_shared<nn::Conv2d>(options));
  layers->add_slot("bn", detail::batch_norm(options.out_channels));
  layers->add_slot("activate", std::make_shared<nn::ReLU>());
  detail::initialize_convolutions_by_fan_out(*layers);
  return layers;
}

/// A 3x3 unit that filters each channel alone, and a 1x1 unit that mixes them.
std::shared_ptr<nn::Sequential> separable_unit(int64_t inputs, int64_t outputs, int64_t dilation) {
  nn::Conv2dOptions depthwise = detail::dilated_conv(inputs, inputs, dilation);
  depthwise.groups = inputs;
  auto layers = std::make_shared<nn::Sequential>();
  layers->add_slot("depthwise_conv", unit(depthwise));
  layers->add_slot("pointwise_conv", unit(resnet_conv(inputs, outputs, 1)));
  return layers;
}

/// Looks at the input with four dilations, and joins the results' channels.
class Pyramid : public nn::Layer {
 public:
  static constexpr int64_t branches = 4;

  Pyramid(int64_t inputs, int64_t outputs, bool separable) {
    constexpr int64_t dilation_step = 12;
    add_slot("0", unit(resnet_conv(inputs, outputs, 1)));
    for (int64_t i = 1; i < branches; ++i) {
      const int64_t dilation = i * dilation_step;
      add_slot(std::to_string(i), separable
                                      ? separable_unit(inputs, outputs, dilation)
                                      : unit(detail::dilated_conv(inputs, outputs, dilation)));
    }
    for (nn::Slot& branch : slots()) branch.mark_segment();
  }

  at::Tensor forward(const at::Tensor& input) override {
    std::vector<at::Tensor> outputs;
    outputs.reserve(branches);
    for (const nn::Slot& branch : slots()) outputs.push_back(branch(input));
    return at::cat(outputs, 1);
  }
};

/// `forward` gathers context from the backbone's last stage, and `classify` turns that into logits.
class Head : public nn::Layer {
 public:
  /// The widths follow the backbone's: 512, and 48 for the details, behind one of 2048 channels.
  Head(int64_t inputs, int64_t classes, bool use_plus) {
    const int64_t width = inputs / 4;
    const auto pool = std::make_shared<nn::Sequential>();
    pool->push_back(std::make_shared<nn::AdaptiveAvgPool2d>(1, 1));
    pool->push_back(unit(resnet_conv(inputs, width, 1)));
    pool_ = &add_slot("image_pool", pool);
    pyramid_ = &add_slot("aspp_modules", std::make_shared<Pyramid>(inputs, width, use_plus));
    join_ = &add_slot("bottleneck", unit(resnet_conv((Pyramid::branches + 1) * width, width, 3)))
                 .mark_segment();
    if (use_plus) {
      const int64_t details = width * 3 / 32;
      details_ =
          &add_slot("c1_bottleneck", unit(resnet_conv(inputs / 8, details, 1))).mark_segment();
      const auto refine = std::make_shared<nn::Sequential>();
      refine->push_back(separable_unit(width + details, width, 1)).mark_segment();
      refine->push_back(separable_unit(width, width, 1)).mark_segment();
      refine_ = &add_slot("sep_bottleneck", refine);
    }
    dropout_ = &add_slot("dropout", torch::nn::Dropout2d(aspp_dropout));
    logits_ = &add_slot("conv_seg",
                        std::make_shared<nn::Conv2d>(nn::Conv2dOptions{
                            .in_channels = width, .out_channels = classes, .kernel_size = 1}));
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor local = (*pyramid_)(input);
    // Joining tensors of two layouts would lose channels-last.
    const at::Tensor global = (*pool_)(input)
                                  .expand({-1, -1, local.size(2), local.size(3)})
                                  .contiguous(local.suggest_memory_format());
    return (*join_)(at::cat({global, local}, 1));
  }

  /// V3+ sharpens the context with the output of the backbone's first stage.
  at::Tensor classify(at::Tensor context, const at::Tensor& first_stage) const {
    if (details_ != nullptr) {
      const at::Tensor details = (*details_)(first_stage);
      context = (*refine_)(at::cat({resized_like(context, details), details}, 1));
    }
    return (*logits_)((*dropout_)(context));
  }

 private:
  const nn::Slot* pool_ = nullptr;
  const nn::Slot* pyramid_ = nullptr;
  const nn::Slot* join_ = nullptr;
  const nn::Slot* details_ = nullptr;
  const nn::Slot* refine_ = nullptr;
  const nn::Slot* dropout_ = nullptr;
  const nn::Slot* logits_ = nullptr;
};

/// Two tensors pass from the backbone to the head, so these have slots but do not sit in any.
class DeepLab : public nn::Layer {
 public:
  DeepLab(std::shared_ptr<nn::Sequential> backbone, std::shared_ptr<Head> head)
      : backbone_(register_module("backbone", std::move(backbone))),
        head_(register_module("classifier", std::move(head))) {}

  at::Tensor forward(const at::Tensor& input) override {
    at::Tensor x = input;
    at::Tensor first_stage;
    for (const nn::Slot& layer : backbone_->slots()) {
      x = layer(x);
      if (layer.name() == "layer1") first_stage = x;
    }
    return resized_like(head_->classify(head_->forward(x), first_stage), input);
  }

 private:
  std::shared_ptr<nn::Sequential> backbone_;
  std::shared_ptr<Head> head_;
};

}  // namespace

void DeepLabV3Hparams::describe(Schema& s) {
  s.field("backbone_arch", backbone_arch, "The depth of the backbone");
  s.field("backbone_weights", backbone_weights, "Trained weights, named as resnet's `weights` are");
  s.field("use_plus", use_plus, "The head of DeepLabV3+, which gives sharper edges");
  s.field("sync_bn", sync_bn, "BatchNorm spans the ranks; on one rank it is the same either way");
  s.mixin(task);
  s.field("num_classes", num_classes, "Classes to tell apart; by default the dataset's")
      .at_least(1);
  s.field("initializers", initializers,
          "Replace the initial weights that are not loaded, in order");
  s.check("backbone_weights", [this] {
    if (backbone_weights) detail::torchvision_file_name(*backbone_weights, name_of(backbone_arch));
  });
}

std::shared_ptr<Model> DeepLabV3::build(const DeepLabV3Hparams& hparams, const DataShape& data) {
  if (data.num_targets) {
    throw ConfigError(
        "deeplabv3 needs a class for each pixel, but the dataset is for regression; use a "
        "dataset with masks, such as ade20k");
  }
  const int64_t channels = detail::image_channels(info.name, data, {});
  const int64_t classes = ModelOptions{.num_classes = hparams.num_classes}.outputs(data);
  const detail::ResNetBody body{.name = hparams.backbone_arch, .dilated = true};
  std::optional<detail::Pretrained> pretrained;
  if (hparams.backbone_weights) {
    pretrained = detail::read_pretrained(*hparams.backbone_weights, body.architecture(),
                                         "--model.deeplabv3.backbone_weights none");
    pretrained->drop_head();
  }

  const auto backbone = body.make(channels);
  if (!pretrained) detail::initialize_convolutions_by_fan_out(*backbone);
  const auto head = std::make_shared<Head>(body.outputs(), classes, hparams.use_plus);
  const auto network = std::make_shared<DeepLab>(backbone, head);
  network->apply([&](torch::nn::Module& module) {
    if (auto* norm = module.as<nn::BatchNorm>()) norm->options.synchronized = hparams.sync_bn;
  });
  if (pretrained) {
    initialize(*head, hparams.initializers);
    pretrained->load_into(*backbone, body.architecture());
  } else {
    initialize(*network, hparams.initializers);
  }
  return std::make_shared<Segmenter>(network, hparams.task);
}

}  // namespace composer
