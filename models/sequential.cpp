#include <composer/models/sequential.h>

#include <algorithm>
#include <array>
#include <string_view>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/models/layers.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

/// Runs one sample through the layer, so that layers need no second description of their shapes.
/// In evaluation mode, that changes no statistics and draws no random numbers.
std::vector<int64_t> output_shape(nn::Layer& layer, const std::vector<int64_t>& input) {
  const torch::NoGradGuard no_grad;
  layer.eval();
  const at::Tensor output = layer.forward(at::zeros(input, at::kFloat).unsqueeze(0));
  layer.train();
  return output.sizes().slice(1).vec();
}

/// Not the layers around a BatchNorm, which keep less if they fuse, nor activations, which keep
/// their output in place of their input.
bool is_segment(std::string_view layer) {
  constexpr std::array segments{layers::Residual::info.name, layers::Linear::info.name,
                                layers::Dropout::info.name};
  return std::ranges::count(segments, layer) > 0;
}

}  // namespace

detail::BuiltLayers detail::build_layers(const LayerChoices& choices, const DataShape& data) {
  const auto is_linear = [](const auto& choice) {
    return choice.name() == layers::Linear::info.name;
  };
  BuiltLayers built{.output = data.input};
  for (auto choice = choices.begin(); choice != choices.end(); ++choice) {
    const bool is_head = is_linear(*choice) && std::none_of(choice + 1, choices.end(), is_linear);
    DataShape context = is_head ? data : DataShape{};
    context.input = built.output;
    const auto misfit = [&](std::string_view reason) {
      return ConfigError("layer {} ({}), on an input of shape {}: {}", choice - choices.begin(),
                         choice->name(), context.input, reason);
    };
    try {
      built.layers.push_back(choice->build(context));
      built.output = output_shape(*built.layers.back(), context.input);
    } catch (const ConfigError& error) {
      throw misfit(error.what());
    } catch (const c10::Error& error) {
      throw misfit(error.what_without_backtrace());
    }
  }
  return built;
}

std::shared_ptr<Model> Sequential::build(const SequentialHparams& hparams, const DataShape& data) {
  if (data.input.empty()) {
    throw ConfigError(
        "sequential needs the shape of a sample; build it with a DataShape that has one");
  }
  const auto outputs = hparams.common.known_outputs(data);
  DataShape task = data;
  if (!task.num_targets) task.num_classes = outputs;
  const auto [children, shape] = detail::build_layers(hparams.layers, task);
  if (shape.size() != 1 || shape[0] != outputs.value_or(shape[0])) {
    throw ConfigError(
        "the layers give each sample the shape {}, but the task needs [{}]; end with flatten and "
        "a linear layer without out_features",
        shape, outputs ? fmt::to_string(*outputs) : "outputs");
  }
  const auto network = std::make_shared<nn::Sequential>();
  for (size_t i = 0; i < children.size(); ++i) {
    nn::Slot& slot = network->push_back(children[i]);
    if (is_segment(hparams.layers[i].name())) slot.mark_segment();
  }
  return hparams.common.make_model(network, data);
}

}  // namespace composer
