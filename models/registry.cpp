#include <composer/models/registry.h>

#include <composer/models/bert.h>
#include <composer/models/deeplabv3.h>
#include <composer/models/dlrm.h>
#include <composer/models/efficientnet.h>
#include <composer/models/gpt2.h>
#include <composer/models/layers.h>
#include <composer/models/masknet.h>
#include <composer/models/mlp.h>
#include <composer/models/mnist_classifier.h>
#include <composer/models/resnet.h>
#include <composer/models/resnet_cifar.h>
#include <composer/models/sequential.h>
#include <composer/models/torchscript.h>
#include <composer/models/transformer_tasks.h>
#include <composer/models/twhin.h>
#include <composer/models/vit.h>

namespace composer {

void register_models(Registry& registry) {
  registry.add<Bert>();
  registry.add<BertClassification>();
  registry.add<DeepLabV3>();
  registry.add<DLRM>();
  registry.add<EfficientNetB0>();
  registry.add<GPT2>();
  registry.add<MaskNet>();
  registry.add<MLP>();
  registry.add<MnistClassifier>();
  registry.add<ResNet>();
  registry.add<ResNetCifar>();
  registry.add<SequenceModel>();
  registry.add<Sequential>();
  registry.add<TorchScript>();
  registry.add<TransformerLM>();
  registry.add<TwHIN>();
  registry.add<ViTSmallPatch16>();

  registry.add<layers::AdaptiveAvgPool2d>();
  registry.add<layers::AvgPool2d>();
  registry.add<layers::BatchNorm>();
  registry.add<layers::Conv2d>();
  registry.add<layers::Dropout>();
  registry.add<layers::Flatten>();
  registry.add<layers::GELU>();
  registry.add<layers::GroupNorm>();
  registry.add<layers::LayerNorm>();
  registry.add<layers::Linear>();
  registry.add<layers::MaxPool2d>();
  registry.add<layers::ReLU>();
  registry.add<layers::Residual>();
  registry.add<layers::Sigmoid>();
  registry.add<layers::Tanh>();

  for (const char* name : {"ssd", "unet"}) {
    registry.add_unsupported(
        Model::kind, name, "this model is not implemented; `composer list model` shows the others");
  }
  registry.add_unsupported(
      Model::kind, "timm",
      "timm's models are Python code; its ResNets are `resnet: {model_name: resnet50}`, or with "
      "its weights `resnet: {weights: timm/resnet50.a1_in1k}`");
}

}  // namespace composer
