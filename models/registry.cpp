#include <composer/models/registry.h>

#include <composer/models/layers.h>
#include <composer/models/mlp.h>
#include <composer/models/mnist_classifier.h>
#include <composer/models/resnet.h>
#include <composer/models/resnet_cifar.h>
#include <composer/models/sequential.h>

namespace composer {

void register_models(Registry& registry) {
  registry.add<MLP>();
  registry.add<MnistClassifier>();
  registry.add<ResNet>();
  registry.add<ResNetCifar>();
  registry.add<Sequential>();

  registry.add<layers::AdaptiveAvgPool2d>();
  registry.add<layers::AvgPool2d>();
  registry.add<layers::BatchNorm>();
  registry.add<layers::Conv2d>();
  registry.add<layers::Dropout>();
  registry.add<layers::Flatten>();
  registry.add<layers::GELU>();
  registry.add<layers::LayerNorm>();
  registry.add<layers::Linear>();
  registry.add<layers::MaxPool2d>();
  registry.add<layers::ReLU>();
  registry.add<layers::Residual>();
  registry.add<layers::Sigmoid>();
  registry.add<layers::Tanh>();

  for (const char* name : {"bert", "bert_classification", "deeplabv3", "efficientnetb0", "gpt2",
                           "ssd", "unet", "vit_small_patch16"}) {
    registry.add_unsupported(
        Model::kind, name, "this model is not implemented; `composer list model` shows the others");
  }
  registry.add_unsupported(Model::kind, "timm",
                           "timm's models are Python code; use resnet, or write one in sequential");
}

}  // namespace composer
