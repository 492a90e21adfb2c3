#include <cmath>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/metrics/tasks.h>
#include <composer/models/initializers.h>
#include <composer/models/mlp.h>
#include <composer/models/mnist_classifier.h>
#include <composer/models/resnet.h>
#include <composer/models/resnet_cifar.h>

#include <tests/models/from_yaml.h>

#include <tests/support/test.h>

namespace composer::test::models_test {

namespace {

const DataShape digits{.input = {1, 28, 28}, .num_classes = 10};

uint32_t fnv1a(std::string_view text) {
  uint32_t hash = 0x811c9dc5;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x01000193;
  return hash;
}

double deviation(const at::Tensor& tensor) { return tensor.std().item<double>(); }
auto about(double value) { return doctest::Approx(value).epsilon(0.03).scale(0); }

}  // namespace

TEST_CASE("every model has its twin's names and shapes") {
  // Written by scripts/record/models.py.
  std::ifstream twins("tests/models/twins.jsonl");
  int count = 0;
  for (std::string line; std::getline(twins, line); ++count) {
    CAPTURE(line);
    const auto twin = nlohmann::json::parse(line);
    const auto model =
        model_from_yaml(twin["model"].dump(), {.input = twin["input"].get<std::vector<int64_t>>(),
                                               .num_classes = twin["classes"].get<int64_t>()});
    int64_t parameters = 0;
    for (const at::Tensor& tensor : model->network().parameters()) parameters += tensor.numel();
    CHECK(parameters == twin["parameters"].get<int64_t>());

    const NamedTensors state = model->save_state();
    CHECK(state.size() == twin["tensors"].get<size_t>());
    std::string listing;
    for (const auto& [name, tensor] : state)
      listing += fmt::format("{} {}\n", name, tensor.sizes());
    CHECK_MESSAGE(fnv1a(listing) == twin["listing_hash"].get<uint32_t>(), listing);
  }
  CHECK(count == 11);
}

TEST_CASE("classes and channels come from the dataset") {
  const Batch batch{{"input", at::randn({2, 1, 28, 28})}};
  for (const char* yaml :
       {"mlp", "mnist_classifier", "{resnet_cifar: {model_name: resnet_9}}",
        "{resnet_cifar: {model_name: resnet_20}}", "{resnet: {model_name: resnet18}}"}) {
    CAPTURE(yaml);
    CHECK(model_from_yaml(yaml, digits)->forward(batch)["logits"].size(1) == 10);
  }
  CHECK(MnistClassifier::make({.num_classes = 12}, digits)->forward(batch)["logits"].size(1) == 12);
  CHECK(MnistClassifier::make({.num_classes = 3})->forward(batch)["logits"].size(1) == 3);
}

TEST_CASE("a model that does not suit the dataset says why") {
  const DataShape table{.input = {5}, .num_targets = 2};
  CHECK_FAILS(ConfigError, "num_classes is 9, but the dataset has 10",
              MnistClassifier::make({.num_classes = 9}, digits));
  CHECK_FAILS(ConfigError, "set the model's num_classes", MnistClassifier::make());
  CHECK_FAILS(ConfigError, "have shape [5]",
              ResNet::make({.model_name = ResNetName::resnet18}, table));
  CHECK_FAILS(ConfigError, "resnet_9 needs images of at least 8x8",
              ResNetCifar::make({.model_name = ResNetCifarName::resnet_9},
                                {.input = {3, 7, 32}, .num_classes = 2}));
  CHECK_FAILS(ConfigError, "needs the shape", MLP::make({.common = {.num_classes = 2}}));
  CHECK_FAILS(ConfigError, "mse is for regression",
              MLP::make({.common = {.loss_name = Loss::mse}}, digits));
  CHECK_FAILS(ConfigError, "cross_entropy is for classes",
              MLP::make({.common = {.loss_name = Loss::cross_entropy}}, table));
  CHECK_FAILS(ConfigError, "regression has no classes",
              MLP::make({.common = {.num_classes = 2}}, table));
}

TEST_CASE("what resnet cannot do is refused") {
  CHECK_FAILS(ConfigError, "must be 1 below resnet50",
              ResNet::make({.model_name = ResNetName::resnet34, .groups = 2}, digits));
  CHECK_FAILS(ConfigError, "Python", model_from_yaml("timm", digits));
}

TEST_CASE("mlp follows its activation, dropout and loss") {
  torch::manual_seed(0);
  const DataShape table{.input = {5}, .num_targets = 2};
  const at::Tensor x = at::randn({64, 5});
  const Batch batch{{"input", x}, {"target", at::randn({64, 2})}};
  const auto check = [&](Activation activation, const auto& function) {
    const auto model = MLP::make({.hidden_sizes = {7},
                                  .activation = activation,
                                  .dropout = 0.5,
                                  .common = {.loss_name = Loss::l1}},
                                 table);
    NamedTensors w = model->save_state();
    for (auto& [name, tensor] : w) tensor = tensor.to(at::kDouble);
    const at::Tensor hidden =
        function(at::linear(x.to(at::kDouble), w["fc1.weight"], w["fc1.bias"]));
    const at::Tensor expected = at::linear(hidden, w["fc2.weight"], w["fc2.bias"]);
    // Sums of a few fp32 values near 1 are good to about 2e-7, in whatever order they are added.
    const auto error = [&](const Outputs& got) {
      return (got["predictions"] - expected).abs().max().item<double>();
    };
    CHECK(error(model->forward(batch)) > 0.01);
    model->network().eval();
    const Outputs outputs = model->forward(batch);
    CHECK(error(outputs) < 5e-7);
    CHECK(model->loss(outputs, batch)
              .at("total")
              .allclose((expected - batch[1]).abs().mean().to(at::kFloat)));
  };
  check(Activation::relu, [](const at::Tensor& t) { return t.relu(); });
  check(Activation::gelu, [](const at::Tensor& t) { return at::gelu(t); });
  check(Activation::tanh, [](const at::Tensor& t) { return t.tanh(); });
  check(Activation::sigmoid, [](const at::Tensor& t) { return t.sigmoid(); });
  CHECK(dynamic_cast<Regressor*>(MLP::make({}, table).get()) != nullptr);
}

TEST_CASE("weight initializers have their variance and shape, also on LibTorch's layers") {
  using enum Initializer;
  torch::manual_seed(1);
  const torch::nn::Conv2d conv(20, 60, 3);
  const torch::nn::Linear linear(180, 540);
  torch::nn::Sequential network(conv, linear);
  for (const auto initializer : {kaiming_normal, kaiming_uniform, xavier_normal, xavier_uniform}) {
    CAPTURE(name_of(initializer));
    initialize(*network, {initializer});
    const double fans = name_of(initializer).starts_with("kaiming") ? 180 : 180 + 540;
    for (const at::Tensor& weight : {conv->weight, linear->weight}) {
      CHECK(deviation(weight) == about(std::sqrt(2 / fans)));
      const bool bounded = weight.abs().max().item<double>() < std::sqrt(6 / fans) * 1.0001;
      CHECK(bounded == name_of(initializer).ends_with("uniform"));
    }
  }
}

TEST_CASE("the other initializers apply in order, and skip what a layer lacks") {
  using enum Initializer;
  torch::manual_seed(1);
  const torch::nn::BatchNorm2d norm(10'000);
  const torch::nn::Linear linear(2, 50);
  torch::nn::Sequential network(
      norm, linear, torch::nn::Linear(torch::nn::LinearOptions(2, 2).bias(false)),
      torch::nn::BatchNorm2d(torch::nn::BatchNorm2dOptions(2).affine(false)));
  norm->bias.detach().fill_(3);
  initialize(*network, {bn_ones, bn_uniform, linear_log_constant_bias});
  CHECK(norm->weight.mean().item<double>() == about(0.5));
  CHECK(norm->bias.eq(0).all().item<bool>());
  CHECK(linear->bias.allclose(at::full({50}, -std::log(50.0))));
  initialize(*network, {bn_uniform, bn_ones});
  CHECK(norm->weight.eq(1).all().item<bool>());
}

TEST_CASE("every convolution of a resnet starts at torchvision's variance, or the chosen one") {
  for (const bool chosen : {false, true}) {
    torch::manual_seed(1);
    ResNetHparams hparams{.model_name = ResNetName::resnet18};
    hparams.common.initializers = {chosen ? Initializer::kaiming_normal : Initializer::bn_uniform};
    const auto model = ResNet::make(hparams, {.num_classes = 10});
    for (const at::Tensor& weight : model->network().parameters()) {
      if (weight.dim() != 4) continue;
      const int64_t fan = weight.numel() / weight.size(chosen ? 0 : 1);
      CHECK(deviation(weight) == about(std::sqrt(2.0 / static_cast<double>(fan))));
    }
    CHECK(model->save_state().at("bn1.weight").eq(1).all().item<bool>() == chosen);
  }
}

}  // namespace composer::test::models_test
