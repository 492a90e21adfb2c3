#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/core/learner.h>
#include <composer/optim/adam.h>
#include <composer/optim/schedulers.h>
#include <composer/optim/sgd.h>

#include <tests/support/test.h>

namespace composer::test::learner_test {
namespace {

using doctest::Approx;

struct Network : torch::nn::Module {
  torch::nn::Conv2d body = register_module("body", torch::nn::Conv2d(2, 3, 2));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(3, 2));

  Network() {
    for (const at::Tensor& parameter : parameters()) parameter.detach().zero_();
  }
};

Learner learner_of(const torch::nn::Module& network, SGDHparams hparams,
                   std::vector<std::shared_ptr<Scheduler>> schedulers = {}) {
  Learner learner(SGD::make(std::move(hparams)), std::move(schedulers));
  learner.adopt(network);
  return learner;
}

// With a gradient of 1 everywhere.
void step(Learner& learner, const torch::nn::Module& network) {
  for (const at::Tensor& value : network.parameters()) value.mutable_grad() = at::ones_like(value);
  learner.apply_gradients();
}

std::string groups_of(const Learner& learner) {
  std::string text;
  for (const auto& [rates, parameters] : learner.groups()) {
    text += fmt::format("[lr {} decay {}:", rates.lr, rates.weight_decay);
    for (const Parameter& parameter : parameters) text += " " + parameter.name;
    text += "]";
  }
  return text;
}

bool is_all(const at::Tensor& tensor, double value) { return tensor.eq(value).all().item<bool>(); }

TEST_CASE("parameters join the first group that matches") {
  const Network network;
  const auto grouped = [&](Grouping grouping) {
    return groups_of(
        learner_of(network, {.lr = 1, .weight_decay = 0.5, .grouping = std::move(grouping)}));
  };
  CHECK(grouped({}) == "[lr 1 decay 0.5: body.weight body.bias head.weight head.bias]");
  CHECK(grouped({.decay_norms_and_biases = false}) ==
        "[lr 1 decay 0.5: body.weight head.weight][lr 1 decay 0: body.bias head.bias]");
  CHECK(grouped({.decay_norms_and_biases = false,
                 .param_groups = {{.match = {"head.*"}, .lr = 2},
                                  {.match = {"*.bias"}, .weight_decay = 0.25}}}) ==
        "[lr 1 decay 0.5: body.weight][lr 2 decay 0.5: head.weight][lr 2 decay 0: head.bias]"
        "[lr 1 decay 0.25: body.bias]");
  CHECK(grouped({.param_groups = {{.match = {"body.*", "head.*"}, .lr = 3}}}) ==
        "[lr 3 decay 0.5: body.weight body.bias head.weight head.bias]");

  CHECK_FAILS(ConfigError, "'head' in param_groups matches no parameter",
              grouped({.param_groups = {{.match = {"body.*", "head"}}}}));
  CHECK_FAILS(ConfigError, "body.weight, body.bias", grouped({.param_groups = {{.match = {"x"}}}}));
  CHECK_FAILS(ConfigError, "first match wins",
              grouped({.param_groups = {{.match = {"*"}}, {.match = {"head.*"}}}}));
}

TEST_CASE("a tied parameter is updated once, and matched by either name") {
  torch::nn::Module network;
  const at::Tensor tied = network.register_parameter("first", at::zeros({2}));
  network.register_parameter("second", tied);
  network.register_parameter("absent", {}, /*requires_grad=*/false);
  Learner learner =
      learner_of(network, {.lr = 1, .grouping = {.param_groups = {{{"second"}, /*lr=*/2}}}});
  CHECK(groups_of(learner) == "[lr 2 decay 0: first]");
  step(learner, network);
  CHECK(is_all(tied, -2));
}

TEST_CASE("frozen parameters and those without a gradient rest") {
  const Network network;
  network.head->weight.set_requires_grad(false);
  Learner learner = learner_of(network, {.lr = 1, .momentum = 0.5});
  step(learner, network);
  CHECK(is_all(network.head->weight, 0));
  CHECK(learner.gradients().size() == 3);
  CHECK_FALSE(learner.save_state().contains("head.weight/momentum_buffer"));

  learner.clear_gradients();
  CHECK_FALSE(network.head->bias.grad().defined());
  learner.apply_gradients();
  CHECK(is_all(network.head->bias, -1));

  network.head->weight.set_requires_grad(true);
  step(learner, network);
  CHECK(is_all(network.head->weight, -1));
  CHECK(is_all(network.head->bias, -2.5));
}

TEST_CASE("a sparse gradient is made dense") {
  torch::nn::Embedding table(torch::nn::EmbeddingOptions(3, 1).sparse(true));
  table->weight.detach().zero_();
  Learner learner = learner_of(*table, {.lr = 1, .momentum = 0.5});
  table(torch::tensor({2, 0, 2})).sum().backward();
  SUBCASE("when it is read") { CHECK_FALSE(learner.gradients().at(0).is_sparse()); }
  SUBCASE("or only when it is applied") { CHECK(table->weight.grad().is_sparse()); }
  learner.apply_gradients();
  CHECK(at::equal(table->weight.flatten(), torch::tensor({-1.0, 0.0, -2.0})));
}

TEST_CASE("moments follow their parameter's layout, type and shape") {
  Network network;
  Learner learner = learner_of(network, {.lr = 1, .momentum = 0.5});
  step(learner, network);
  network.to(at::kDouble);
  const at::Tensor& weight = network.body->weight;
  weight.set_data(weight.contiguous(at::MemoryFormat::ChannelsLast));
  network.head->bias.set_data(at::zeros({5}, at::kDouble));
  step(learner, network);

  const at::Tensor moment = learner.save_state().at("body.weight/momentum_buffer");
  CHECK(moment.strides() == weight.strides());
  CHECK(moment.dtype() == at::kDouble);
  CHECK(is_all(weight, -2.5));
  CHECK(is_all(network.head->bias, -1));
}

TEST_CASE("schedulers multiply, from the initial rate") {
  const Network network;
  Learner learner =
      learner_of(network, {.lr = 2}, {LinearDecay::make(), Constant::make({.alpha = 0.1})});
  learner.schedule({.batch = 1}, {.max_duration = 4_ba});
  CHECK(learner.groups()[0].rates.lr == Approx(0.15));
  learner.schedule({.batch = 2}, {.max_duration = 4_ba});
  CHECK(learner.groups()[0].rates.lr == Approx(0.1));
}

TEST_CASE("after surgery, old parameters keep their moments and new ones train at the same rate") {
  Network network;
  Learner learner =
      learner_of(network, {.lr = 2, .momentum = 0.5}, {Constant::make({.alpha = 0.5})});
  learner.schedule({}, {.max_duration = 4_ba});
  step(learner, network);
  network.head =
      network.replace_module("head", torch::nn::Linear(torch::nn::LinearOptions(3, 2).bias(false)));
  network.head->weight.detach().zero_();
  learner.adopt(network);
  CHECK(groups_of(learner) == "[lr 1 decay 0: body.weight body.bias head.weight]");
  step(learner, network);
  CHECK(is_all(network.body->weight, -2.5));
  CHECK(is_all(network.head->weight, -1));
}

TEST_CASE("a saved state that does not fit is refused, and changes nothing") {
  const Network network;
  Learner learner = learner_of(network, {.lr = 1, .momentum = 0.5});
  step(learner, network);
  NamedTensors saved = learner.save_state();

  Learner adam(Adam::make(), {});
  adam.adopt(network);
  CHECK_FAILS(DataError, "body.weight/exp_avg", adam.restore_state(saved));

  saved["body.weight/momentum_buffer"] = at::zeros_like(network.body->weight);
  saved["head.bias/momentum_buffer"] = at::zeros({7});
  CHECK_FAILS(DataError, "saved with shape [7]", learner.restore_state(saved));
  step(learner, network);
  CHECK(is_all(network.body->weight, -2.5));
}

TEST_CASE("a learner needs an optimizer") {
  CHECK_FAILS(ConfigError, "null pointer", Learner(nullptr, {}));
}

}  // namespace
}  // namespace composer::test::learner_test
