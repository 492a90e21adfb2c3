#include <composer/models/mlp.h>

#include <c10/util/accumulate.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/models/detail/parts.h>

namespace composer {
namespace {

nn::AnyLayer make_activation(Activation activation) {
  switch (activation) {
    case Activation::gelu:
      return torch::nn::GELU();
    case Activation::tanh:
      return torch::nn::Tanh();
    case Activation::sigmoid:
      return torch::nn::Sigmoid();
    case Activation::relu:
      break;
  }
  return std::make_shared<nn::ReLU>();
}

}  // namespace

std::shared_ptr<Model> MLP::build(const MLPHparams& hparams, const DataShape& data) {
  if (data.input.empty()) {
    throw ConfigError("mlp needs the shape of a sample; build it with a DataShape that has one");
  }
  const int64_t outputs = hparams.common.outputs(data);
  const auto network = std::make_shared<nn::Sequential>();
  if (data.input.size() > 1) network->add_slot("flatten", torch::nn::Flatten());
  int64_t width = c10::multiply_integers(data.input);
  int number = 1;
  for (const int64_t units : hparams.hidden_sizes) {
    network->add_slot(fmt::format("fc{}", number), detail::linear(width, units)).mark_segment();
    network->add_slot(fmt::format("activation{}", number), make_activation(hparams.activation));
    if (hparams.dropout > 0) {
      network->add_slot(fmt::format("dropout{}", number), torch::nn::Dropout(hparams.dropout))
          .mark_segment();
    }
    width = units;
    ++number;
  }
  network->add_slot(fmt::format("fc{}", number), detail::linear(width, outputs)).mark_segment();
  return hparams.common.make_model(network, data);
}

}  // namespace composer
