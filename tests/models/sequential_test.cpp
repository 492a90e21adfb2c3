// tests/parity compares each kind of layer with PyTorch's.
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/models/layers.h>
#include <composer/models/sequential.h>

#include <tests/models/from_yaml.h>

#include <tests/support/test.h>

namespace composer::test::sequential_test {
namespace {

const DataShape images{.input = {3, 8, 8}, .num_classes = 10};

auto build(const std::string& layers, const DataShape& data = images) {
  return model_from_yaml("{sequential: {layers: [" + layers + "]}}", data);
}

std::vector<std::string> parameters_of(const Model& model) {
  std::vector<std::string> all;
  for (const auto& item : model.network().named_parameters()) {
    all.push_back(fmt::format("{} {}", item.key(), item.value().sizes()));
  }
  return all;
}

}  // namespace

TEST_CASE("sizes are inferred, and parameters are named by position") {
  const auto model = build(
      "conv2d: {out_channels: 4, kernel_size: 3, bias: false}, max_pool2d: {kernel_size: 2}, "
      "residual: {layers: [relu, batch_norm]}, flatten, linear: {out_features: 5}, layer_norm, "
      "linear: {bias: false}, tanh");
  CHECK(parameters_of(*model) == std::vector<std::string>{"0.weight [4, 3, 3, 3]", "2.1.weight [4]",
                                                          "2.1.bias [4]", "4.weight [5, 36]",
                                                          "4.bias [5]", "5.weight [5]",
                                                          "5.bias [5]", "6.weight [10, 5]"});
  CHECK(model->save_state().at("2.1.num_batches_tracked").item<int64_t>() == 0);
  for (const auto& module : model->network().modules()) CHECK(module->is_training());
}

TEST_CASE("the last linear layer gives the classes or the targets") {
  const LayerChoices linear = {layers::Linear::with()};
  const auto outputs = [&](const ModelOptions& options, const DataShape& data) {
    return Sequential::make({linear, options}, data)->save_state().at("0.bias").numel();
  };
  CHECK(outputs({}, {.input = {4}, .num_classes = 3}) == 3);
  CHECK(outputs({.num_classes = 5}, {.input = {4}, .num_classes = 3}) == 5);
  CHECK(outputs({.loss_name = Loss::huber}, {.input = {4}, .num_targets = 2}) == 2);
  CHECK_FAILS(ConfigError, "give it out_features", outputs({}, {.input = {4}}));
  CHECK(parameters_of(*build("linear: {out_features: 6}", {.input = {4}})).back() == "0.bias [6]");
}

TEST_CASE("dropout zeroes its share, and only in training") {
  const auto dropout = layers::Dropout::make({.p = 0.25});
  const at::Tensor ones = at::ones({100, 1000});
  CHECK(dropout->forward(ones).eq(0).sum().item<double>() == doctest::Approx(25'000).epsilon(0.05));
  dropout->eval();
  CHECK(dropout->forward(ones).equal(ones));
}

TEST_CASE("a layer that does not fit is named with its position and input") {
  CHECK_FAILS(ConfigError, "layer 1 (conv2d), on an input of shape [192]: it needs [channels",
              build("flatten, conv2d: {out_channels: 4, kernel_size: 3}"));
  CHECK_FAILS(ConfigError, "layer 1 (avg_pool2d), on an input of shape [3, 2, 2]: its window",
              build("max_pool2d: {kernel_size: 4}, avg_pool2d: {kernel_size: 3}"));
  CHECK_FAILS(ConfigError, "layer 0 (conv2d), on an input of shape [3, 8, 8]: a convolution",
              build("conv2d: {out_channels: 4, kernel_size: 1, groups: 2}"));
  CHECK_FAILS(ConfigError, "layer 1 (linear), on an input of shape [192]: give it out_features",
              build("flatten, linear, relu, linear"));
  CHECK_FAILS(ConfigError, "normalized_shape is [3]", build("layer_norm: {normalized_shape: 3}"));
  CHECK_FAILS(ConfigError, "(residual), on an input of shape [3, 8, 8]: its layers give the shape",
              build("residual: {layers: [flatten]}"));
  CHECK_FAILS(ConfigError, "[3, 8, 8]: layer 1 (linear)",
              build("residual: {layers: [relu, linear]}"));
}

TEST_CASE("the output must suit the task") {
  CHECK_FAILS(ConfigError, "the shape [9], but the task needs [10]",
              build("flatten, linear: {out_features: 9}"));
  CHECK_FAILS(ConfigError, "the shape [3, 8, 10]", build("linear"));
  CHECK_FAILS(ConfigError, "needs the shape of a sample", build("linear", {.num_classes = 2}));
  CHECK_FAILS(ConfigError, "layers", Sequential::make({}, images));
}

}  // namespace composer::test::sequential_test
