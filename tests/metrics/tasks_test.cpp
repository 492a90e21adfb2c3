#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/metrics/tasks.h>

#include <tests/support/test.h>

namespace composer::test::tasks_test {
namespace {

using doctest::Approx;
using Names = std::vector<std::string>;

struct Doubler : torch::nn::Module {
  at::Tensor factor = register_parameter("factor", at::full({}, 2.0));

  at::Tensor forward(const at::Tensor& input) const { return input * factor; }
};

Names metric_names(const Model& model) {
  Names names;
  for (const auto& metric : model.metrics()) names.push_back(metric->name());
  return names;
}

double loss_of(Model& model, const Batch& batch) {
  return model.loss(model.forward(batch), batch).at("total").item<double>();
}

TEST_CASE("any module with a forward becomes a model, and keeps its parameters' names") {
  const Batch batch{{"input", at::ones({5, 3})}};
  const torch::nn::Linear linear(3, 2);
  const torch::nn::Sequential sequence(linear, torch::nn::Tanh());

  CHECK(at::equal(Classifier(linear).forward(batch)["logits"], linear.ptr()->forward(batch[0])));
  const auto stacked = std::make_shared<Classifier>(sequence);
  CHECK(at::equal(stacked->forward(batch)["logits"], linear.ptr()->forward(batch[0]).tanh()));
  CHECK(stacked->network().named_parameters().keys() == Names{"0.weight", "0.bias"});

  CHECK_FAILS(ConfigError, "null pointer", Classifier(torch::nn::Linear(nullptr)));
  CHECK_FAILS(ConfigError, "null pointer", Regressor(std::shared_ptr<Doubler>()));
}

TEST_CASE("a classifier weighs its loss by the labels that count") {
  const Batch batch{{"input", at::zeros({3, 4})}, {"target", torch::tensor({0, -1, 3})}};
  Classifier softmax(std::make_shared<Doubler>());
  CHECK(loss_of(softmax, batch) == Approx(std::log(4)));
  CHECK(softmax.loss_weights(batch).at("total").item<int>() == 2);
  CHECK(metric_names(softmax) == Names{"CrossEntropy", "Accuracy"});

  Classifier sigmoid(std::make_shared<Doubler>(), Loss::binary_cross_entropy_with_logits);
  CHECK(loss_of(sigmoid, batch) == Approx(4 * std::log(2)));
  CHECK_FAILS(ConfigError, "mse", Classifier(std::make_shared<Doubler>(), Loss::mse));
}

TEST_CASE("a regressor") {
  const Batch batch{{"input", at::ones({3, 1})}, {"target", at::full({3}, 5.0)}};
  Regressor squared(std::make_shared<Doubler>());
  CHECK(loss_of(squared, batch) == 9);
  CHECK(metric_names(squared) == Names{"MeanSquaredError", "MeanAbsoluteError", "R2Score"});

  Regressor absolute(std::make_shared<Doubler>(), Loss::l1);
  CHECK(loss_of(absolute, batch) == 3);
  CHECK_FAILS(ConfigError, "cross_entropy",
              Regressor(std::make_shared<Doubler>(), Loss::cross_entropy));
}

}  // namespace
}  // namespace composer::test::tasks_test
